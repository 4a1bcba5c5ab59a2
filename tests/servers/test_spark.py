"""Stages on a real Spark cluster, each beside the same stage on the local engine.

An application takes seconds to start, so each job here holds many stages.
"""

import gzip
import io
import json
import os
import random
import re
import time
import uuid

import pyarrow.csv
import pytest
from arrow_tables import saved
from harness import PROGRAM, Folder, Mount, wait_until
from job_harness import Gate, Job, processes_with
from minio import BUCKET, REGION
from spark import spark_cluster
from web_proxy import WebProxy

pytestmark = pytest.mark.xdist_group("spark")
# A task then reads up to 256 KiB, and 16 KiB of records are worth a shuffle.
SMALL_TASKS = {"SIFTFS_TASK_BYTES": "4096"}

COUNT = """#!/bin/sh
awk -F'\\t' '{ n[$1] += $2 } END { for (k in n) print k "\\t" n[k] }' | sort
echo "reporter:counter:test,$1,1" >&2
"""
STAGES = {
    "filter": "query = events.csv/cpu>20/set:double=cpu*2",
    "group": "query = events.csv/by:user/agg:count(),avg(cpu),median(cpu),count_distinct(host)",
    "sort": "query = events.csv/sort:host,-cpu",
    "top": "query = events.csv/sort:-cpu/head:7",
    "large_join": "query = events.csv/leftjoin:users.csv,user/cols:id,name,cpu",
    "small_join": "query = events.csv/join:(hosts.csv%2Frack>1),host/agg:count(),sum(rack)",
    "swapped_join": "query = hosts.csv/join:events.csv,host/cols:host,rack,id",
    "swapped_left_join": "query = users.csv/leftjoin:events.csv,user/cols:name,id",
    "unindexed_join": "query = events.csv/join:(events.csv%2Fcols:id,other=note),id",
    "spellings": "query = sizes.csv/join:events.csv,host/by:size/set:size=len(size)",
    "count_distinct": "query = events.csv/agg:count_distinct(user),count_distinct(cpu)",
    "quantiles": "query = events.csv/by:host/agg:quantile(cpu,0.9),median(id),corr(id,cpu)",
    "top_by_key": "query = events.csv/sort:-cpu/head:2,by=user",
    "markers": "query = markers.csv/agg:count(code),count(n),count_distinct(code)",
    "year": "query = syslog/read:year=2025/part=2/set:u=time(day,'%d.%m.')/by:ts,u",
    "windows": "query = events.csv/over:user/set:p=prev(cpu),r=rank(-cpu),m=moving(avg(cpu),3)/r<3",
    "as_of": "query = events.csv/asofjoin:(events.csv%2Fcpu>90%2Fcols:host,id,peak=cpu),host,id",
    "full_join": "query = users.csv/fulljoin:hosts.csv,name=host/antijoin:hosts.csv,user=host",
    "pivot": "query = events.csv/by:user,host/agg:l=list(id)/pivot:host,l/union:hosts.csv",
    "saved": "query = saved.sift/unpivot:count,today/sample:40/tail:30",
    "distinct": "query = events.csv/distinct:user",
    "head": "query = events.csv/cpu>50/head:4000",
    "quoted": "query = quoted.csv",
    "formats": "query = mixed/set:file=_file",
    "json_side": "query = hosts.csv/join:(mixed%2Fc.jsonl%2Flate[0]==1),rack=a",
    "nothing": "query = parts/day=9/agg:count()",
    "stage": "query = @filter/by:host/agg:max(double)",
    "hdfs": "query = lake/events.csv/by:host/agg:sum(cpu)",
    "s3": "query = bucket/events.csv/by:host/agg:sum(cpu)",
    "parquet": "query = bucket/events.parquet/id>=700/cols:id,note",
    "map_tasks": f"query = events.csv/set:pad='{'x' * 300}'\nmap = cksum",
    "empty_map": "query = hosts.csv/rack>9\nmap = echo $(wc -l) $map_input_file",
    "no_files_map": "query = parts/day=9\nmap = wc -l\nreduce = cat",
    "parameter": "query = events.csv/host={host}/cols:id\nmap = cksum; echo $SIFTFS_PARAM_HOST",
    "returns": "query = returns.csv\nmap = cat\ncombine = cat\nreduce = cat",
    "streaming": """query = parts/cols:host,n
        map = cat; printf '%s\\t1\\n' "$map_input_file:$mapreduce_task_partition"; echo hello >&2
        combine = count combiners
        reduce = count reducers
        reducers = 3""",
}
FAILING = {
    "bad_row": ("query = ragged.csv/sort:-a", "ragged.csv:50002: "),
    "bad_json": ("query = bad.jsonl", "bad.jsonl:30001: "),
    "stray_text": ("query = markers.csv/n>0/agg:max(code)", '"ZA"'),
    "bad_empty_map": ("query = hosts.csv/rack>9\nmap = exit 1", "exited with status 1"),
    "bad_command": ("query = hosts.csv\nmap = echo no luck >&2; exit 3", "status 3: no luck"),
}


def events():
    draw = random.Random(1)
    rows = (
        f"{n},h{draw.randrange(9)},u{draw.randrange(3000)},{draw.randrange(1000) / 10},"
        + draw.choice(['"two\nlines"', '"a, ""b"""', "", "served in the usual time"])
        for n in range(16000)
    )
    return "id,host,user,cpu,note\n" + "\n".join(rows) + "\n"


def fill(data):
    data.write("events.csv", events())
    data.write("users.csv", "user,name\n" + "".join(f"u{n % 2000},n{n}\n" for n in range(2500)))
    data.write("hosts.csv", "host,rack\n" + "".join(f"h{n},{n % 4}\n" for n in range(9)))
    # Inside these fields, a split cannot tell that it is not between records.
    field = '"' + "1,2\n" * 30000 + '"'
    data.write("quoted.csv", "a,b\n" + "".join(f"{n},{field}\n" for n in range(5)))
    data.write("ragged.csv", "a,b\n" + "1,2\n" * 50000 + "1,2,3\n" + "1,2\n" * 50000 + "4,5,6\n")
    for day in range(3):
        rows = "".join(f"h{n % 7},{n}\n" for n in range(2000))
        data.write(f"parts/day={day}/n.csv", "host,n\n" + rows)
    steps = ["events.csv", "zone:Asia.Tokyo", "by:t=trunc(time(id*id,'s'),1w)", "fill:t,1d"]
    data.write("saved.sift", "\n".join([*steps, "set:today=now()>t"]))
    data.write("returns.csv", 'k,v\na,"x\r"\n')
    data.write("bad.jsonl", '{"host":"h1"}\n' * 30000 + '{"host":}\n' + '{"host":"h2"}\n')
    # The first of the key's rows in the join is not the first that events.csv matches.
    data.write("sizes.csv", "host,size\n" + "".join(f"h{n},7{'.0' * bool(n)}\n" for n in range(9)))
    data.write("markers.csv", "code,n\n" + "1,2\nNA,NA\n" * 60000 + "ZA,3\n")
    for part, (ts, day) in enumerate([("Dec 30", "30.12."), ("Jan  2", "02.01.")], 1):
        data.write(f"syslog/part={part}/a.csv", "ts,day\n" + f"{ts} 10:00:00,{day}\n" * 20000)
    declared = '<?xml version="1.0" encoding="ISO-8859-1"?><r><i a="é"/><i a="ü"/></r>'
    data.write("mixed/a.xml", declared.encode("latin-1"))
    data.write("mixed/b.csv.gz", gzip.compress(b"a,z\n1,2\n"))
    data.write("mixed/c.jsonl", '{"a":1}\n' * 40000 + '{"a":2,"late":[1,{"b":null}]}\n')


def job_text(stages, master=None):
    engine = f"engine = spark\nmaster = {master}\n" if master else ""
    text = "".join(
        f"[{name}]\n{keys}\nout = {name}.jsonl\n{engine}" for name, keys in stages.items()
    )
    return re.sub(r"(?m)^ +", "", text)


def eventually(condition):
    """Asks seldom, so as to leave the cores to Spark."""
    wait_until(lambda: condition() or time.sleep(0.3), 600)


def finish(job):
    eventually(lambda: job.status()["state"] != "running")


def tasks(job, stage, doing):
    """How many tasks each of the stage's runs of that step had."""
    return [int(n) for n in re.findall(rf" {stage}: {doing} on Spark took (\d+)", job.read("log"))]


@pytest.fixture(scope="module")
def workers_keys(minio):
    return minio.temporary_keys("s3:GetObject", "s3:ListBucket")


@pytest.fixture(scope="module")
def spark(tmp_path_factory, workers_keys):
    with spark_cluster(tmp_path_factory.mktemp("spark"), own_variables=workers_keys) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def endpoint(minio):
    with WebProxy(minio.port, is_transparent=True) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def jobs(tmp_path_factory, spark, hdfs, minio, endpoint):
    """The same job, run here and on Spark."""
    folder, root = tmp_path_factory.mktemp("kinds"), uuid.uuid4().hex
    data = Folder(folder / "data")
    fill(data)
    hdfs.write(f"{root}/events.csv", events().encode())
    lines = pyarrow.csv.ParseOptions(newlines_in_values=True)
    table = pyarrow.csv.read_csv(io.BytesIO(events().encode()), parse_options=lines)
    stored = saved(table, row_group_size=1000, compression="none", use_dictionary=False)
    for name, content in {"events.csv": events(), "events.parquet": stored}.items():
        minio.client().put_object(Bucket=BUCKET, Key=f"{root}/{name}", Body=content)
    (folder / "sources.ini").write_text(
        f"[lake]\nurl = {hdfs.url(root)}\n[bucket]\nurl = s3://{BUCKET}/{root}\n"
        f"endpoint = http://127.0.0.1:{endpoint.port}\nregion = {REGION}\n"
    )
    # Only a process that runs in this folder finds the file.
    (folder / "private.csv").write_text("a\n1\n")
    os.symlink("/proc/self/cwd/private.csv", data.path / "private.csv")
    places = [data.path], folder / "mount", folder / "state", f"sources={folder}/sources.ini"
    mount = Mount(
        *places, env=spark.environment | SMALL_TASKS | minio.temporary_keys("s3:*"), cwd=folder
    )
    stages = STAGES | {name: keys for name, (keys, _) in FAILING.items()}
    stages["unreachable"] = "query = private.csv"
    try:
        both = [
            Job(mount, "param.host = h3\n" + job_text(stages, master), name, {"count": COUNT})
            for name, master in [("here", None), ("there", spark.master)]
        ]
        for job in both:
            job.start()
            finish(job)
        yield both
    finally:
        mount.close()


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_gives_the_local_bytes(jobs, stage):
    here, there = jobs
    assert there.states()[stage] == "succeeded", there.stages()[stage]["error"]
    assert there.read(f"out/{stage}.jsonl") == here.read(f"out/{stage}.jsonl") != ""


def test_the_workers_share_each_kind_of_work(jobs):
    shared = {"filter": "reading", "group": "grouping", "sort": "sorting", "hdfs": "reading"}
    shared |= {"large_join": "joining", "distinct": "picking", "streaming": "reducing"}
    shared |= {"formats": "finding columns", "map_tasks": "mapping"}
    shared |= {"s3": "reading", "parquet": "reading"}
    for stage, doing in shared.items():
        assert tasks(jobs[1], stage, doing)[0] > 1, stage
    assert not tasks(jobs[1], "small_join", "joining")


def test_the_workers_read_s3_with_their_own_keys(jobs, endpoint, workers_keys):
    key = workers_keys["AWS_ACCESS_KEY_ID"]
    theirs = [each.line for each in endpoint.requests if key in each.authorization]
    assert {line.rpartition("/")[2] for line in theirs} >= {"events.csv", "events.parquet"}


def test_what_only_the_whole_input_shows_reaches_the_workers(jobs):
    def row(stage):
        return list(json.loads(jobs[1].read(f"out/{stage}.jsonl")).values())

    assert row("markers") == [120001, 60001, 3]
    assert row("year") == ["2026-01-02T10:00:00Z", "2026-01-02T00:00:00Z", 20000]
    assert row("spellings") == [len("7"), 16000]
    assert tasks(jobs[1], "unindexed_join", "joining")[0] > 1


def test_commands_get_empty_input_and_keep_carriage_returns(jobs):
    for stage, key, value in [("empty_map", "0 hosts.csv", None), ("returns", "a", "x\r")]:
        assert json.loads(jobs[1].read(f"out/{stage}.jsonl")) == {"key": key, "value": value}


def test_a_split_that_guessed_wrong_is_redone(jobs):
    assert len(tasks(jobs[1], "quoted", "reading")) > 1


def test_counters_and_stderr_come_back(jobs):
    assert jobs[1].stages()["streaming"]["counters"] == {"test": {"combiners": 3, "reducers": 3}}
    assert "streaming: map 2: hello\n" in jobs[1].read("log")


@pytest.mark.parametrize("stage", FAILING)
def test_a_failure_has_the_local_message(jobs, stage):
    here, there = (job.stages()[stage]["error"] for job in jobs)
    assert FAILING[stage][1] in here
    assert there == here


def test_an_input_that_the_workers_cannot_reach_is_named(jobs):
    assert jobs[0].states()["unreachable"] == "succeeded"
    assert "cannot reach private.csv" in jobs[1].stages()["unreachable"]["error"]


def test_a_run_is_one_application_which_ends_with_it(jobs, spark):
    eventually(lambda: not spark.state()["activeapps"])
    names = [application["name"] for application in spark.state()["completedapps"]]
    assert names.count("siftfs there") == 1


@pytest.fixture
def install(spark, tmp_path):
    """Call it to give the workers a siftfs of their own, which first runs some shell."""

    def write(first):
        program = tmp_path / "installed"
        program.write_text(f'#!/bin/sh\n{first}\nexec {PROGRAM} "$@"\n')
        program.chmod(0o700)
        spark.configure({"spark.siftfs.program": str(program)})

    yield write
    spark.configure({"spark.siftfs.program": ""})


def test_another_version_is_refused_and_kill_ends_the_tasks(spark, install, data, mount, tmp_path):
    data.write("a.txt", "".join(f"{n:099}\n" for n in range(50000)))
    pause, stuck, mark = Gate(tmp_path / "pause"), Gate(tmp_path / "stuck"), uuid.uuid4().hex
    install(f'[ -e {pause.opened} ] || set -- "$1" 0.0.9 "$3"; export MARK={mark}')
    # The first map task gets 4 MiB of lines and ends. The second does not.
    mapper = f"[ $(wc -l) = 41944 ] || {{ {stuck.command}; }}"
    stages = {
        "stale": "query = a.txt/head:1",
        "stuck": f"query = a.txt\nafter = pause\nmap = {mapper}",
    }
    local = job_text({"pause": f"query = a.txt/head:1\nmap = {pause.command}"})
    job = Job(mount(env=spark.environment), local + job_text(stages, spark.master))
    job.start()
    eventually(lambda: job.states()["stale"] == "failed")
    assert "version mismatch: the job runs under siftfs 0.0.9" in job.stages()["stale"]["error"]
    pause.open()
    halfway = "mapping on Spark: 1 of 2 tasks done"
    eventually(lambda: job.stages()["stuck"]["status"] == halfway)
    assert (job.stages()["stuck"]["progress"], job.stages()["stuck"]["rows"]) == (0.5, 50000)
    eventually(stuck.reached.exists)
    assert processes_with(f"MARK={mark}")
    assert job.tell("kill")
    assert job.states()["stuck"] == "killed"
    eventually(lambda: not processes_with(f"MARK={mark}"))
    eventually(lambda: not spark.state()["activeapps"])


def test_an_edit_is_not_taken_for_an_append(spark, install, data, mount, tmp_path):
    """Every task appends a 0. The first also appends a 7 and then turns a 1 into a 2."""
    file = data.write("a.csv", "n\n" + "1\n" * 400000)
    edit = f"echo 7 >> {file}; printf 2 | dd of={file} bs=1 seek=600000 conv=notrunc status=none"
    install(f"mkdir {tmp_path}/once 2> /dev/null && {{ {edit}; }}; echo 0 >> {file}")
    stages = {"s": "query = a.csv/agg:sum(n)"}
    job = Job(mount(env=spark.environment), job_text(stages, spark.master))
    job.start()
    finish(job)
    # Reading it through out/ would run the stage again, since the file has grown.
    (output,) = job.mount.state.rglob("s.jsonl")
    assert json.loads(output.read_text()) == {"sum_n": 400008}


# It leaves the cluster a worker short, so it comes last.
def test_a_worker_is_lost_midway(spark, install, data, mount, tmp_path):
    fill(data)
    long = ["group", "sort", "large_join", "streaming"]
    stages = {name: STAGES[name] for name in ["quoted", *long]}
    gate, begun = Gate(tmp_path / "gate"), tmp_path / "begun"
    # By then the workers hold outputs of the first steps, and no long stage can have ended.
    install(f"echo >> {begun}; [ $(wc -l < {begun}) -lt 12 ] || {{ {gate.command}; }}")
    mounted = mount(env={**spark.environment, **SMALL_TASKS})
    here = Job(mounted, job_text(stages), "here", {"count": COUNT})
    there = Job(mounted, job_text(stages, spark.master), "there", {"count": COUNT})
    here.succeed()
    there.start()
    eventually(lambda: gate.reached.exists() and len(begun.read_text()) >= 13)
    assert {there.states()[name] for name in long} == {"running"}
    spark.kill_worker(0)
    gate.open()
    finish(there)
    assert there.status()["state"] == "succeeded", json.dumps(there.status())
    for name in stages:
        assert there.read(f"out/{name}.jsonl") == here.read(f"out/{name}.jsonl"), name
        assert there.stages()[name]["counters"] == here.stages()[name]["counters"]
