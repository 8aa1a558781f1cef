"""HDFS, YARN and an S3 store on loopback, from what `make test-hadoop` has fetched."""

import json
import os
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from xml.sax.saxutils import escape

import psutil

from tests.cluster.servers import BIN, LOOPBACK, ROOT, environment, wait_until

FETCHED = ROOT / ".hadoop"
SPARK_JARS = BIN.parent / "jars"
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
HOME = "/dev/null/home"  # of containers; not even root can write there
BUCKET, ACCESS_KEY, SECRET_KEY = "lake", "made-up-key", "made-up-secret"


def jars(*patterns):
    found = [str(jar) for each in patterns for jar in sorted(FETCHED.glob(f"jars/{each}.jar"))]
    assert found, "run: make test-hadoop"
    return found


def _java_home():
    return os.environ.get("JAVA_HOME") or str(Path(shutil.which("java")).resolve().parents[1])


def _free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


@contextmanager
def _running(command, log, ready):
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=log.parent,
            env=environment(JAVA_HOME=_java_home()),
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
        )
    try:
        wait_until(lambda: ready in log.read_text() or process.poll() is not None, 600)
        assert process.poll() is None, log.read_text()[-5000:]
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        process.communicate()


@dataclass
class Site:
    """A cluster as its users meet it: a folder of settings, with the site's Spark defaults."""

    folder: Path
    hdfs: str

    @property
    def variables(self):
        conf = str(self.folder / "conf")
        return {"HADOOP_CONF_DIR": conf, "SPARK_CONF_DIR": conf}

    def log(self):
        return (self.folder / "servers.log").read_text()

    def output_of(self, application):
        files = sorted(self.folder.glob(f"node-*/logs/{application}/*/std*"))
        return "".join(file.read_text() for file in files)


def _settings(folder):
    names, clients, scheduler, tracker, web = (f"127.0.0.1:{port}" for port in _free_ports(5))
    any_port = [f"dfs.datanode.{each}address" for each in ("", "http.", "ipc.")]
    any_port += [f"yarn.nodemanager.{each}address" for each in ("", "localizer.", "webapp.")]
    any_port += ["dfs.namenode.http-address", "yarn.resourcemanager.admin.address"]
    return dict.fromkeys(any_port, "127.0.0.1:0") | {
        "fs.defaultFS": f"hdfs://{names}",
        "hadoop.tmp.dir": folder / "data",
        "dfs.replication": 1,
        "dfs.datanode.hostname": "127.0.0.1",
        # A file is closed at once, and not after a first wait of 400 ms.
        "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 20,
        "dfs.client.block.write.locateFollowingBlock.retries": 12,
        "yarn.resourcemanager.hostname": "127.0.0.1",
        "yarn.resourcemanager.address": clients,
        "yarn.resourcemanager.scheduler.address": scheduler,
        "yarn.resourcemanager.resource-tracker.address": tracker,
        "yarn.resourcemanager.webapp.address": web,
        "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 250,
        "yarn.nodemanager.hostname": "127.0.0.1",
        "yarn.nodemanager.bind-host": "127.0.0.1",
        # Room for all the containers of conf/yarn.conf, which use little of it here.
        "yarn.nodemanager.resource.memory-mb": 32768,
        "yarn.nodemanager.pmem-check-enabled": "true",
        "yarn.nodemanager.vmem-check-enabled": "true",
        "yarn.nodemanager.user-home-dir": HOME,
        "yarn.nodemanager.admin-env": "MALLOC_ARENA_MAX=4",
        "yarn.nodemanager.env-whitelist": "JAVA_HOME,PATH,LANG,TZ,SPARK_LOCAL_IP",
        "yarn.nodemanager.disk-health-checker.enable": "false",
        "yarn.scheduler.capacity.root.queues": "default",
        "yarn.scheduler.capacity.root.default.capacity": 100,
        "yarn.scheduler.capacity.maximum-am-resource-percent": 0.5,
        "yarn.scheduler.capacity.per-node-heartbeat.maximum-container-assignments": 1,
    }


@contextmanager
def hadoop(folder, spark_defaults=None):
    """HDFS, and YARN with two NodeManagers."""
    conf, settings = folder / "conf", _settings(folder)
    conf.mkdir()
    xml = "".join(
        f"<property><name>{key}</name><value>{escape(str(value))}</value></property>\n"
        for key, value in settings.items()
    )
    for name in ("core-site", "hdfs-site", "yarn-site", "capacity-scheduler"):
        (conf / f"{name}.xml").write_text(f"<configuration>\n{xml}</configuration>\n")
    defaults = LOOPBACK | {"spark.yarn.jars": f"local:{SPARK_JARS}/*"} | (spark_defaults or {})
    (conf / "spark-defaults.conf").write_text("".join(f"{k} {v}\n" for k, v in defaults.items()))
    (folder / "log4j2.properties").write_text(
        "rootLogger.level=info\nrootLogger.appenderRef.0.ref=out\nappender.0.type=Console\n"
        "appender.0.name=out\nappender.0.layout.type=PatternLayout\n"
        "appender.0.layout.pattern=%d %p %c{1}: %m%n\n"
    )
    path = [conf, *jars("hadoop-client-minicluster-*", "bc*"), SPARK_JARS / "*"]
    command = ["java", *QUICK_JVM.split(), "-Xmx512m", "-cp", os.pathsep.join(map(str, path))]
    command += ["--add-opens=java.base/java.lang=ALL-UNNAMED", f"-Djava.io.tmpdir={folder}"]
    command += ["-Dlog4j.configurationFile=log4j2.properties"]
    command += [Path(__file__).with_name("Servers.java"), folder / "node-1", folder / "node-2"]
    with _running(command, folder / "servers.log", "The servers are ready"):
        yield Site(folder, settings["fs.defaultFS"])


@contextmanager
def s3(folder):
    """SeaweedFS. Gives Spark's settings for it, which leave S3A no other host or key to try."""
    keys = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    user = {"name": "tests", "credentials": keys, "actions": ["Admin"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    names = [f"{x}.port{y}" for x in ("master", "volume", "filer", "s3") for y in ("", ".grpc")]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    command = [FETCHED / "seaweedfs/bin/weed", "server", "-s3", "-s3.config=users.json", "-dir=."]
    command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=64"]
    command += ["-s3.port.iceberg=0", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    with _running(command, folder / "seaweedfs.log", "Start Seaweed S3 API Server"):
        endpoint = f"127.0.0.1:{ports['s3.port']}"
        wait_until(lambda: _bucket_made(endpoint))
        settings = {
            "endpoint": f"http://{endpoint}",
            "endpoint.region": "us-east-1",
            "path.style.access": "true",
            "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
            "access.key": ACCESS_KEY,
            "secret.key": SECRET_KEY,
            "buffer.dir": folder / "buffers",
        }
        yield {f"spark.hadoop.fs.s3a.{key}": value for key, value in settings.items()}


def _bucket_made(endpoint):
    from pyarrow.fs import S3FileSystem

    keys = {"access_key": ACCESS_KEY, "secret_key": SECRET_KEY, "region": "us-east-1"}
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    store = S3FileSystem(
        endpoint_override=endpoint, scheme="http", allow_bucket_creation=True, **keys
    )
    with suppress(OSError):
        store.create_dir(BUCKET)
        with store.open_output_stream(f"{BUCKET}/ready") as file:
            file.write(bytes(4096))
        return True
    return False


def _may_be_pip(process):
    """The manual's command that builds an environment downloads packages."""
    with suppress(psutil.Error):
        return any(Path(word).name in ("pip", "__pip-runner__.py") for word in process.cmdline())
    return True


@contextmanager
def only_loopback():
    """Fail if a process under this one listens on another address, or connects to one."""
    seen, ended = set(), threading.Event()

    def watch():
        while not ended.wait(1):
            below = psutil.Process().children(recursive=True)
            ours = {each.pid for each in below if not _may_be_pip(each)} | {os.getpid()}
            for each in psutil.net_connections("tcp"):
                if each.pid in ours and (each.raddr or each.status == psutil.CONN_LISTEN):
                    seen.add(each.raddr or each.laddr)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
    addresses = {each: ip_address(each.ip.removeprefix("::ffff:")) for each in seen}
    beyond = [each for each, address in addresses.items() if not address.is_loopback]
    assert seen and not beyond, beyond
