#include <gmock/gmock.h>

#include <array>
#include <string>
#include <vector>

#include "diagnose/site/answer.h"
#include "support/program.h"

// Whether a job died, and of what. Every output here is synthetic.
namespace gputriage::test::site {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kExit = "srun: error: gpu01: task 0: Exited with exit code 1\n";

std::string Traceback(const std::string& first_frame, const std::string& exception) {
  return "Traceback (most recent call last):\n  File \"train.py\", line 7, in " + first_frame + "\n    work()\n" +
         exception + "\n";
}

std::string Lines(int count, const std::string& start, const std::string& end = "") {
  std::string text;
  for (int i = 1; i <= count; ++i) text.append(start).append(std::to_string(i)).append(end).append("\n");
  return text;
}

// "lived", "cannot tell", or the cause with the message and the evidence.
std::string FateOf(const std::string& output) {
  const ScratchDir dir;
  dir.Write("slurm-7.out", output);
  const Answer answer(dir);
  for (const nlohmann::json& finding : answer["findings"]) {
    if (finding.at("kind") == "job_failed")
      return finding.at("cause").get<std::string>() + ": " + finding.at("message").dump() +
             finding.at("evidence").dump();
  }
  for (const nlohmann::json& check : answer["checks"]) {
    if (check.at("name") == "job_output" && check.at("status") == "passed") return "lived";
  }
  return "cannot tell";
}

auto Died(const std::string& cause, const std::string& words) {
  return AllOf(testing::StartsWith(cause + ": "), HasSubstr(words));
}

TEST(JobFate, ExceptionsThatPythonOrAServerShrugsOffKillNothing) {
  for (const std::string& output : {
           "--- Logging error ---\n" + Traceback("emit", "TypeError: bad format") + "Call stack:\nArguments: ()\n",
           "--- Logging error ---\n" + Traceback("<module>", "KeyError: 'a'") +
               "During handling of the above exception, another exception occurred:\n" +
               Traceback("format", "TypeError: b"),
           "Exception ignored in: <function Pool.__del__>\n" + Traceback("close", "OSError: Stale file handle"),
           "Exception ignored in: <a>\nException ignored in: <b>\nOSError: closed\nOSError: closed\n" + std::string(),
           Traceback("_run_finalizers", "OSError: [Errno 16] Device or resource busy"),
           "WARNING:fetch:The download broke, retrying\n" + Traceback("fetch", "ValueError: short read"),
           "ERROR:    Exception in ASGI application\n" + Traceback("run_asgi", "KeyError: 'messages'"),
           std::string("W0302 10:00:00.1 9 compile.py:5] RuntimeError: no compiler\n"),
           std::string("ERROR 03-02 10:00:00 [serving_chat.py:9] ValueError: the prompt is too long\n"),
           std::string("INFO 03-02 10:00:00 [logger.py:3] Received request a-1: prompt: 'why GPU is lost?'\n"),
       })
    EXPECT_EQ(FateOf(output), "lived") << output;
}

TEST(JobFate, AProgramThatGoesOnHasLived) {
  const std::string caught = Traceback("load", "KeyError: 'cache'");
  for (const std::string& output : {
           caught + "Training finished\n",
           caught + "Retrying in 5 s\nLoaded 900 samples\n",
           caught + Lines(900, "iter ", ": loss 0.5"),
           caught + Lines(60, "Epoch "),
           caught + Lines(900, "step ", " loss 0.5"),
           Traceback("<module>", "ImportError: no fused kernels") + "Falling back to plain ones\nDone.\n",
           "ERROR 03-02 10:00:00 [engine.py:9] ValueError: bad image\n" +
               Lines(1, "INFO:     10.0.0.1:", " - \"POST /v1/completions HTTP/1.1\" 200 OK"),
           "CUDA out of memory, skipping this batch\n" + Lines(3, "step ", " loss 0.5"),
       })
    EXPECT_EQ(FateOf(output), "lived") << output;
}

TEST(JobFate, SaysSoWhereTheOutputCannotTell) {
  // A script may say so whatever became of its program.
  const std::string output = Traceback("<module>", "KeyError: 'label'") + "Training finished\n";
  EXPECT_EQ(FateOf(output), "cannot tell");
  EXPECT_EQ(FateOf(Traceback("main", "KeyError: 'label'") + Lines(4, "Epoch ")), "cannot tell");
  EXPECT_EQ(FateOf(Traceback("<module>", "KeyError: 'label'") + Lines(2, "Epoch ")), "cannot tell");
  // These may have waited in a buffer until the program exited.
  EXPECT_EQ(FateOf(Traceback("main", "KeyError: 'label'") + Lines(9, "step ", " loss 0.5")), "cannot tell");
  EXPECT_EQ(FateOf("Exception in thread Thread-2:\n" + Traceback("run", "KeyError: 'label'")), "cannot tell");
  const ScratchDir dir;
  const Outcome outcome = RunProgram({"diagnose", dir.Write("slurm-7.out", output), "--fail-on", "warning"});
  EXPECT_EQ(outcome.status, 4);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("Cannot tell"), HasSubstr("Line 4")));
  WriteRecords({.jobs = {{7, Node{}, 0, kHourS, "FAILED"}}}, dir);
  EXPECT_EQ(Answer(dir)["findings"].at(0).at("cause"), "program");
}

TEST(JobFate, WhatFollowsACrashIsNoSignOfLife) {
  const std::string crash = Traceback("<module>", "KeyError: 'label'");
  for (const std::string& output : {
           crash + Lines(15, "Epilogue line ") + "Job finished at 10:00\n",
           crash + kExit + Lines(9, "step ", " loss 0.5"),
           Traceback("<module>", "Stop: no label"),
           crash + kExit + "Training finished\n",
           crash + "Training finished with exit code 1\n",
           crash + "Exception ignored in: <a>\n" + Traceback("__del__", "OSError: closed"),
           Traceback("main", "KeyError: 'label'"),
           Traceback("main", "KeyError: 'label'") + Lines(200, "wandb: synced file "),
           "[rank3]: KeyError: 'label'\n" + Lines(200, "Rank 0 is at sample ") + "Done\n",
           "Exception ignored in: <a>\n" + crash,
           "WARNING: the cache failed to load\n" + crash,
       })
    EXPECT_THAT(FateOf(output), Died("program", "label")) << output;
}

TEST(JobFate, ACaughtExceptionHidesNoLaterCause) {
  const std::string caught = Traceback("load", "KeyError: 'cache'");
  EXPECT_THAT(FateOf(caught + Traceback("<module>", "ValueError: bad shape")), Died("program", "bad shape"));
  EXPECT_THAT(FateOf(caught + Lines(5, "Epoch ") +
                     "*** JOB 7 ON gpu01 CANCELLED AT 2026-03-02T04:00:00 DUE TO TIME LIMIT ***\n"),
              Died("scheduler", "time limit"));
  EXPECT_THAT(FateOf("W0302 10:00:00.1 9 compile.py:5] RuntimeError: no compiler\n" + std::string(kExit)),
              Died("unknown", "echoes"));
  EXPECT_THAT(FateOf(Traceback("<module>", "OSError: Caught OSError in DataLoader worker process 2.") + "Original " +
                     Traceback("_worker_loop", "OSError: [Errno 5] Input/output error") + Lines(9, "Epilogue line ")),
              Died("software", "file system"));
}

TEST(JobFate, StepsAfterTheSchedulersSignalAreNoRestart) {
  const std::string signal =
      "slurmstepd: error: *** JOB 7 ON gpu01 CANCELLED AT 2026-03-02T04:00:00 DUE TO PREEMPTION ***\n";
  const std::string bars = Lines(20, " 5%|#  | 5", "/9000 [01:00<09:00, 1.0it/s]");
  EXPECT_THAT(FateOf(signal + bars), Died("scheduler", "preemption"));
  EXPECT_EQ(FateOf(bars + signal + bars), "lived");
}

TEST(JobFate, BlamesTheProgramOnlyForWhatIsItsOwn) {
  for (const auto& [line, cause, words] : std::vector<std::array<std::string, 3>>{
           {"RuntimeError: CUDA error: CUDA-capable device(s) is/are busy or unavailable", "unknown", "could not open"},
           {"RuntimeError: Invalid access of peer GPU memory", "unknown", "either the program or the GPU"},
           {"DistStoreError: Timed out after 61 seconds waiting for clients.", "unknown", "never connected"},
           {"requests.exceptions.ConnectionError: the hub is away", "unknown", "another server"},
           {"RuntimeError: [gloo/pair.cc:9] connect [192.0.2.1]:80: Connection refused", "unknown", "could not reach"},
           {"RuntimeError: PytorchStreamWriter failed writing file data/1", "software", "full disk"},
           {"RuntimeError: DataLoader's workers are out of shared memory.", "software", "shared memory"},
           {"Exception: the config has no model", "program", "no model"},
           {"tokenizers.BadVocabulary: it is empty", "program", "it is empty"},
           {"ray.exceptions.RayTaskError(ActorDiedError): ray::main()", "unknown", "echoes"},
       })
    EXPECT_THAT(FateOf(Traceback("<module>", line)), Died(cause, words)) << line;
  for (const auto& [lines, cause, words] : std::vector<std::array<std::string, 3>>{
           {"train.py: error: the following arguments are required: --data", "program", "could not start"},
           {"job.sh: line 4:  77 Killed     python train.py", "unknown", "SIGKILL"},
           {" 5%|#  | 5/100 [01:00<19:00, 12.0s/it]Killed", "unknown", "SIGKILL"},
           {"srun: error: gpu01: task 0: Aborted", "unknown", "echoes"},
           {"[ERROR] [launch.py:9:sigkill_handler] ['python'] exits with return code = 1", "unknown", "echoes"},
           {"error: *** JOB 7 ON gpu01 CANCELLED AT 2026-03-02T04:00:00 ***", "scheduler", "cancel"},
           {"*** STEP 7.0 ON gpu01 CANCELLED AT 2026-03-02T04:00:00 DUE TO NODE FAILURE ***\n"
            "srun: error: Node failure on gpu05",
            "hardware", "on gpu05"},
       })
    EXPECT_THAT(FateOf(lines + "\n"), Died(cause, words)) << lines;
}

TEST(JobFate, QuotesTheErrorOfALongLineWithoutItsSecrets) {
  const std::string command = "['python', '--lr', '" + std::string(5000, '1') + "', '--hf_token', 'hunter2hunter2']";
  EXPECT_THAT(FateOf(command + " exits with return code = -9\n"),
              AllOf(Died("unknown", "return code = -9"), Not(HasSubstr("hunter"))));
  for (const std::string secret : {"--api-key hunter2", "Authorization: Basic hunter2", "{'password': 'a@hunter2'}",
                                   "https://hunter2@git/x", "https://blob/x?sv=1&sig=hunter2",
                                   "AWS_SECRET_ACCESS_KEY=hunter2", "API key provided: hunter2", "nvapi-hunter2"})
    EXPECT_THAT(FateOf("ValueError: " + secret + "\n"), AllOf(HasSubstr("***"), Not(HasSubstr("hunter")))) << secret;
  EXPECT_THAT(FateOf("ValueError: tokenizer=gpt2-large max_tokens=131072 hf_hub_download_file\n"),
              Not(HasSubstr("***")));
}

TEST(JobFate, AJobThatNeverStartedDidNotLive) {
  for (const std::string line :
       {"srun: error: Task launch for StepId=7.0 failed on node gpu01: Job credential expired",
        "srun: error: Unable to create step for job 7: Memory specification can not be satisfied",
        "slurmstepd: error: execve(): /var/slurmd/job7/slurm_script: No such file or directory",
        "slurmstepd: error: pyxis: couldn't start container"})
    EXPECT_THAT(FateOf(line + "\n" + kExit), Died("unknown", "could not start")) << line;
}

TEST(JobFate, BlamesTheProgramOnlyForCallsThatCudaRefused) {
  for (const std::string error :
       {"RuntimeError: CUDA error: initialization error", "RuntimeError: CUDA error: unspecified launch failure",
        "RuntimeError: CUDA driver error: unknown error", "RuntimeError: cuda runtime error (999) : unknown error",
        "pynvml.NVMLError_Unknown: Unknown Error"})
    EXPECT_THAT(FateOf(Traceback("<module>", error)), Died("unknown", "either the program or the GPU")) << error;
  EXPECT_THAT(FateOf(Traceback("<module>", "RuntimeError: CUDA error: invalid device ordinal")),
              Died("program", "ordinal"));
}

TEST(JobFate, KnowsOtherFabricsSchedulersAndLaunchers) {
  EXPECT_THAT(FateOf("gpu01:5:6 [0] NCCL WARN NET/OFI Request 0x1 completed with error. RC: 110.\n"),
              Died("network", "EFA"));
  EXPECT_THAT(FateOf("gpu01:5:6 [0] NCCL WARN Call to ibv_modify_qp failed with error No route\n"),
              Died("unknown", "could not reach"));
  EXPECT_THAT(FateOf(Traceback("<module>", "RuntimeError: NCCL Error 2: unhandled system error")),
              Died("unknown", "echoes"));
  EXPECT_THAT(FateOf("[PG 2 Rank 3] Timeout at NCCL work: 32\n"), Died("unknown", "timeout"));
  EXPECT_THAT(FateOf("salloc: Job 7 has exceeded its time limit\n"), Died("scheduler", "time limit"));
  EXPECT_THAT(FateOf(Traceback("<module>", "XlaRuntimeError: DEADLINE_EXCEEDED: Barrier timed out")),
              Died("unknown", "timed out"));
  EXPECT_THAT(FateOf(Traceback("<module>", "RuntimeError: 'accelerate-launch /home/a")), Died("unknown", "echoes"));
}

TEST(JobFate, ALoggedErrorAtTheEndIsNoAllClear) {
  const std::string error = "2026-03-02 10:00:00 - ERROR - root - The run could not go on\n";
  EXPECT_EQ(FateOf(error), "cannot tell");
  EXPECT_EQ(FateOf("Traceback (most recent call last):\n  File \"train.py\", line 7, in <module>\n"), "cannot tell");
  EXPECT_EQ(FateOf(error + Lines(5, "step ", " loss 0.5")), "lived");
}

TEST(JobFate, AnotherRanksEvaluationIsNoSurvival) {
  EXPECT_THAT(FateOf("[rank1]: KeyError: 'label'\n" + Lines(9, "Validation: 10%|# | ", "/90 [00:09<01:00, 1.0it/s]")),
              Died("program", "label"));
}

TEST(JobFate, ReadsABarThatNeverEndsItsLine) {
  std::string output = "Starting\n";
  for (int step = 1; output.size() < (std::size_t{17} << 20); ++step)
    output += "\r 1%|" + std::string(900, '#') + "| " + std::to_string(step) + "/90000 [01:00<09:00, 1.0it/s]";
  EXPECT_THAT(FateOf(output + "\nKeyError: 'label'\n"), Died("program", "Line 3 "));
}

TEST(JobFate, AnOutputAloneGetsItsAnswerAndNoListOfChecks) {
  const ScratchDir dir;
  EXPECT_THAT(RunProgram({"diagnose", dir.Write("slurm-7.out", "KeyError: 'label'\n")}).out,
              AllOf(HasSubstr("label"), HasSubstr("gputriage collect"), Not(HasSubstr("Not checked")),
                    Not(HasSubstr("could not run"))));
}

}  // namespace
}  // namespace gputriage::test::site
