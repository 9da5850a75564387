gputriage_module(diagnose USES ledger stragglers faults thermal)
