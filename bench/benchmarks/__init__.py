"""A module for each benchmark. Each defines `run(context: Context) -> Iterator[Result]`."""
