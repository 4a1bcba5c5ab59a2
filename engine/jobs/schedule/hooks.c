/* on_failure and on_success. Whatever becomes of the command, the run's state stands. */
#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/jobs/schedule/schedule.h"
#include "engine/jobs/streaming/command.h"

/* So that one which hangs does not keep the next runs away for good. */
#define HOOK_TIMEOUT "1h"
static const int64_t HOOK_NANOS = 3600 * NANOS_PER_SECOND;

static int log_lines(void *work, struct text lines, struct error *err)
{
    while (lines.size)
        work_log_stderr(work, "stdout", text_take_line(&lines));
    return 0;
}

static int call(struct stage_run *hook, const char *line, struct error *err)
{
    struct job_run *run = hook->run;
    json_auto_t *counters = json_object();
    SCOPED_BUFFER status = {0};
    job_report(run->job, REPORT_STATUS, &status);
    if (status.failed || !counters)
        return error_no_memory(err);
    SCOPED_FD input = scratch_open(run->folder.text, err);
    if (input < 0 || scratch_write(input, buffer_text(&status), 0, err) < 0)
        return error_status(err);
    return command_run(&(struct command){.work = &hook->work,
                                         .line = line,
                                         .task = "stderr",
                                         .input = input,
                                         .deadline = clock_nanos(CLOCK_MONOTONIC) + HOOK_NANOS,
                                         .abandoned = &run->killed,
                                         .counters = counters,
                                         .take = log_lines,
                                         .owner = &hook->work},
                       err);
}

void run_call_hook(struct job_run *run)
{
    enum job_state state = run->job->entry.state;
    enum header_key key = state == STATE_FAILED ? KEY_ON_FAILURE : KEY_ON_SUCCESS;
    const char *line = run->spec.header.values[key];
    if (!line || run->kind == RUN_ON_DEMAND || state == STATE_KILLED)
        return;
    struct stage_spec stage = {HEADER_KEYS[key], .values[KEY_TIMEOUT] = HOOK_TIMEOUT,
                               .parameters = run->spec.header.parameters};
    struct stage_run hook = {run_work(run, &stage, &hook.progress), run, .is_wanted = true};
    struct error failure = {0};
    if (call(&hook, line, &failure) == 0) {
        run_log(run, true, "%s: done", stage.name);
        return;
    }
    run_log(run, false, "%s failed: %s", stage.name, failure.message);
    if (run->job->jobs->settings.failures)
        failures_add(run->job->jobs->settings.failures,
                     path_of("jobs/%s: %s", run->job->name, stage.name).text, failure.message,
                     (struct cache_key){0}, (struct cache_key){0});
}
