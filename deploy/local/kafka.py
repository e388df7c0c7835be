"""Apache Kafka as one KRaft node."""

import base64
import socket
import struct
import subprocess
import uuid
from collections.abc import Mapping
from pathlib import Path

from deploy.local.certificates import Certificates
from deploy.local.install import java_libraries, require
from deploy.local.server import HOST, Server, free_port

POM = Path(__file__).with_name("pom.xml")
SCRAM = ("SCRAM-SHA-256", "SCRAM-SHA-512")
SMALL_JVM = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]

ONE_SMALL_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "offsets.topic.num.partitions": 2,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 2,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.retention.ms": -1,
    # A killed broker may register again only once its old session has run out.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 6000,
}

# A Metadata request, version 1, for no topics: size, API key, version, correlation id, client id, topic count.
METADATA_REQUEST = struct.pack(">ihhihi", 14, 3, 1, 0, -1, 0)


def write_properties(path: Path, properties: Mapping[str, object]) -> None:
    path.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))


class Kafka(Server):
    """A broker with a plain listener at `address`.

    With `tls`, it also listens at `addresses["SSL"]`, `["SASL_SSL"]` and `["SASL_PLAINTEXT"]`, where `username` and
    `password` work with PLAIN and both SCRAM mechanisms, and OAUTHBEARER takes unsigned tokens.
    `full_jit` trades a slower start for full speed.
    `config` adds or replaces broker properties.
    """

    username = "streamproc"
    password = "loopback-only-password"

    def __init__(
        self,
        folder: Path,
        *,
        tls: Certificates | None = None,
        full_jit: bool = False,
        config: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(folder)
        self.tls = tls
        protocols = ["PLAINTEXT", "SSL", "SASL_SSL", "SASL_PLAINTEXT"] if tls else ["PLAINTEXT"]
        ports = {protocol: free_port() for protocol in protocols}
        self.addresses = {protocol: f"{HOST}:{port}" for protocol, port in ports.items()}
        self.port = ports["PLAINTEXT"]
        self.address = self.addresses["PLAINTEXT"]
        self._jvm = ["-Xms1g", "-Xmx1g"] if full_jit else SMALL_JVM
        self._properties = self.folder / "server.properties"
        properties = {**ONE_SMALL_NODE, **self._listeners(), **self._security(), **(config or {})}
        write_properties(self._properties, properties)

    def command(self) -> list[str]:
        java = [require("java"), *self._jvm, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        java += ["-cp", f"{java_libraries(POM)}/*"]
        if not (self.folder / "data").exists():
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            users = [f"--add-scram={m}=[name={self.username},password={self.password}]" for m in SCRAM if self.tls]
            storage = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", str(self._properties)]
            with self.log.open("ab") as log:
                subprocess.run([*java, *storage, *users], cwd=self.folder, stdout=log, stderr=log, check=True)
        return [*java, "kafka.Kafka", str(self._properties)]

    def ready(self) -> bool:
        try:
            with socket.create_connection((HOST, self.port), timeout=2) as connection:
                connection.sendall(METADATA_REQUEST)
                # The broker names itself in the reply only once the controller has let it in.
                return HOST.encode() in connection.recv(4096)
        except OSError:
            return False

    def _listeners(self) -> dict[str, object]:
        controller = f"{HOST}:{free_port()}"
        listeners = ",".join(f"{protocol}://{address}" for protocol, address in self.addresses.items())
        protocols = ",".join(f"{protocol}:{protocol}" for protocol in self.addresses)
        return {
            "log.dirs": self.folder / "data",
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": f"{protocols},CONTROLLER:PLAINTEXT",
        }

    def _security(self) -> dict[str, object]:
        if not self.tls:
            return {}
        modules = "org.apache.kafka.common.security"
        logins = dict.fromkeys(SCRAM, f"{modules}.scram.ScramLoginModule required;")
        logins["PLAIN"] = f'{modules}.plain.PlainLoginModule required user_{self.username}="{self.password}";'
        claim = f'unsecuredLoginStringClaim_sub="{self.username}"'
        logins["OAUTHBEARER"] = f"{modules}.oauthbearer.OAuthBearerLoginModule required {claim};"
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.tls.server,
            "sasl.enabled.mechanisms": ",".join(logins),
            **{
                f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config": login
                for listener in ("sasl_ssl", "sasl_plaintext")
                for mechanism, login in logins.items()
            },
        }
