"""The consumerProperties of a Java client, against a real broker that asks for tokens and certificates."""

import json
import re
import socket
import ssl
import subprocess
import time
import urllib.parse
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from connectors import passed_checks
from hosts import HYDRANT, Host, hydrant, numbered, numbered_spec
from identity_provider import AUDIENCE, CLIENT_ID, CLIENT_SECRET, JWT_BEARER, IdentityProvider, decoded
from java_stores import KEY_PASSWORD, STORE_PASSWORD, JavaStores
from processes import ROOT, SMALL_JVM
from servers import Kafka

pytestmark = pytest.mark.kafka
OAUTH = "org.apache.kafka.common.security.oauthbearer"
ENDPOINT = "sasl.oauthbearer.token.endpoint.url"
OLD_KEYTOOL = "-J-Dkeystore.pkcs12.legacy"
NO_PASSWORD = "-J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE -J-Dkeystore.pkcs12.macAlgorithm=NONE"


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    return JavaStores(tmp_path_factory.mktemp("stores"))


@pytest.fixture(scope="module")
def provider():
    provider = IdentityProvider()
    with provider.serving() as provider.url:
        yield provider


@pytest.fixture(autouse=True)
def fresh_provider(provider):
    provider.reset()


@pytest.fixture(scope="module")
def broker(tmp_path_factory, stores, provider):
    """MUTUAL asks for a certificate, and OAUTH for a token. The topic `one` has one record."""
    jwks, listener = f"{provider.url}/jwks", "listener.name.oauth"
    settings = {
        "ssl.keystore.location": stores.path("server.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": stores.path("root.pem"),
        "listener.name.mutual.ssl.client.auth": "required",
        f"{listener}.sasl.enabled.mechanisms": "OAUTHBEARER",
        f"{listener}.oauthbearer.sasl.jaas.config": f"{OAUTH}.OAuthBearerLoginModule required;",
        f"{listener}.oauthbearer.sasl.server.callback.handler.class": f"{OAUTH}.OAuthBearerValidatorCallbackHandler",
        # So a session ends with its token.
        f"{listener}.oauthbearer.connections.max.reauth.ms": 3_600_000,
        "sasl.oauthbearer.jwks.endpoint.url": jwks,
        "sasl.oauthbearer.expected.audience": AUDIENCE,
        "sasl.oauthbearer.clock.skew.seconds": 0,
    }
    folder = tmp_path_factory.mktemp("kafka")
    broker = Kafka(folder, {"MUTUAL": "SSL", "OAUTH": "SASL_SSL"}, settings)
    broker.environment["JAVA_TOOL_OPTIONS"] = f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={jwks}"
    with broker:
        broker.create("one", 1)
        broker.send("one", [numbered(0)])
        yield broker


@pytest.fixture
def mutual(broker, stores):
    return {
        "bootstrap.servers": broker.addresses["MUTUAL"],
        "security.protocol": "SSL",
        "ssl.truststore.location": stores.trust_store("JKS"),
        "ssl.truststore.password": STORE_PASSWORD,
        "ssl.keystore.location": stores.key_store("JKS"),
        "ssl.keystore.password": STORE_PASSWORD,
        "ssl.key.password": KEY_PASSWORD,
    }


@pytest.fixture
def oauth(broker, stores, provider):
    return {
        "bootstrap.servers": broker.addresses["OAUTH"],
        "security.protocol": "SASL_SSL",
        "ssl.truststore.location": stores.trust_store("JKS"),
        "sasl.mechanism": "OAUTHBEARER",
        ENDPOINT: f"{provider.url}/token",
        "sasl.login.callback.handler.class": f"{OAUTH}.OAuthBearerLoginCallbackHandler",
        "sasl.jaas.config": jaas(clientId=CLIENT_ID, clientSecret=CLIENT_SECRET),
    }


def jaas(**options):
    return f"{OAUTH}.OAuthBearerLoginModule required " + " ".join(f'{k}="{v}"' for k, v in options.items()) + ";"


def host_in(folder, properties, topic="one"):
    """With a table of its own, and all the logging that there is."""
    folder = folder / str(len(list(folder.iterdir())))
    folder.mkdir()
    firehose = {"type": "kafka", "topic": topic, "useEarliestOffset": True}
    return Host(folder, numbered_spec(firehose | {"consumerProperties": {"debug": "all"} | properties}), "--verbose")


def assert_keeps_secrets(host, *more):
    written = [host.log, *filter(Path.is_file, Path(host.table).rglob("*"))]
    for secret in [CLIENT_SECRET, STORE_PASSWORD, KEY_PASSWORD, "PRIVATE KEY", *more]:
        assert not [file for file in written if secret.encode() in file.read_bytes()], secret


def reads(folder, properties, *secrets):
    with host_in(folder, properties) as host:
        host.wait_for_records(1)
    assert_keeps_secrets(host, *secrets)


def refusal(folder, properties, *secrets):
    with host_in(folder, properties) as host:
        assert host.process.wait(60) == 2, host.output()[-3000:]
    assert_keeps_secrets(host, *secrets)
    return host.output().rpartition("error: ")[2]


def at(trust, key):
    return {"ssl.truststore.location": trust, "ssl.keystore.location": key}


def test_stores_of_each_kind_work_under_any_type(tmp_path, stores, mutual):
    reads(tmp_path, mutual)
    reads(tmp_path, mutual | {"ssl.keystore.type": "pkcs12", "ssl.truststore.password": None})
    reads(
        tmp_path, mutual | at(stores.trust_store("PKCS12"), stores.key_store("PKCS12")) | {"ssl.truststore.type": "JKS"}
    )


@pytest.mark.long
def test_the_pkcs12_of_an_old_keytool_works(tmp_path, stores, mutual):
    reads(
        tmp_path,
        mutual | at(stores.trust_store("PKCS12", options=OLD_KEYTOOL), stores.key_store("PKCS12", OLD_KEYTOOL)),
    )


def test_an_intermediate_authority_is_trusted_without_its_root(tmp_path, stores, mutual):
    reads(
        tmp_path, mutual | at(stores.trust_store("PKCS12", "intermediate", NO_PASSWORD), str(stores.path("client.pem")))
    )


def test_pem_works_on_one_line_and_with_an_encrypted_key(tmp_path, broker, stores):
    key = stores.run("openssl", "pkcs8", "-topk8", "-in", "client.pem", "-passout", f"pass:{KEY_PASSWORD}")
    pems = {
        "ssl.truststore.certificates": stores.path("root.pem").read_text(),
        "ssl.keystore.certificate.chain": stores.path("client.pem").read_text().partition("END PRIVATE KEY-----")[2],
        "ssl.keystore.key": key,
    }
    properties = {name: pem.replace("\n", " ") for name, pem in pems.items()}
    properties |= {"bootstrap.servers": broker.addresses["MUTUAL"], "security.protocol": "SSL"}
    reads(tmp_path, properties | {"ssl.key.password": KEY_PASSWORD}, key.splitlines()[1])
    assert "check ssl.key.password" in refusal(tmp_path, properties)


def test_a_store_that_cannot_be_used_is_named_with_the_cause(tmp_path, stores, mutual):
    def file(name, content):
        stores.path(name).write_bytes(content)
        return str(stores.path(name))

    jks, pkcs12 = (Path(stores.key_store(kind)).read_bytes() for kind in ["JKS", "PKCS12"])
    two = file("two", jks)
    stores.keytool(
        f"-genkeypair -keyalg EC -dname CN=b -alias b -keystore two -storepass {STORE_PASSWORD} -keypass 123456"
    )
    wrong = {"ssl.keystore.password": "looking-glass"}
    for changes, cause in [
        ({"ssl.truststore.password": "looking-glass"}, "ssl.truststore.password is wrong"),
        (wrong, "ssl.keystore.password is wrong"),
        (wrong | {"ssl.keystore.location": stores.key_store("PKCS12")}, "ssl.keystore.password is wrong"),
        ({"ssl.key.password": None}, "check ssl.key.password"),
        ({"ssl.truststore.location": stores.trust_store("PKCS12"), "ssl.truststore.password": None}, "it needs ssl.tr"),
        ({"ssl.keystore.location": file("short.jks", jks[:-99])}, "short.jks: it is damaged"),
        ({"ssl.keystore.location": file("short.p12", pkcs12[:-99])}, "short.p12: it is damaged"),
        ({"ssl.truststore.location": file("empty", b"")}, "not JKS, PKCS12 or PEM"),
        ({"ssl.truststore.location": str(stores.path("absent"))}, "absent: No such file"),
        ({"ssl.keystore.location": two}, "several private keys"),
    ]:
        assert cause in refusal(tmp_path, mutual | changes, "looking-glass")


@pytest.mark.long
def test_the_stores_decide_who_is_trusted(tmp_path, stores, mutual):
    stranger = {"ssl.truststore.location": stores.trust_store("JKS", "stranger")}
    assert "certificate verify failed" in refusal(tmp_path, mutual | stranger)
    assert "the client's certificate" in refusal(tmp_path, mutual | {"ssl.keystore.location": None})


def test_tokens_are_renewed_on_open_connections_and_an_outage_passes(tmp_path, broker, provider, oauth):
    def expiry(token):
        return json.loads(decoded(token.split(".")[1]))["exp"]

    provider.lifetime = 5
    broker.create("renewed", 1)
    broker.send("renewed", [numbered(0)])
    with host_in(tmp_path, oauth | {"debug": "security,broker"}, "renewed") as host:
        host.wait_for_records(1)
        host.wait_until("the first token is over", lambda: time.time() > expiry(provider.tokens[0]))
        broker.send("renewed", [numbered(1)])
        host.wait_for_records(2)
        assert "REAUTH" in host.output() and "connecting again" not in host.output() and len(provider.tokens) > 1

        provider.failure = (503, {})
        host.wait_for_log("cannot renew the token for Kafka yet")
        host.wait_for_log("503 Service Unavailable; connecting again")
        broker.send("renewed", [numbered(2)])
        provider.failure = None
        host.wait_for_records(3)
        host.stop()
    assert host.lost_and_repeated(3) == (0, 0)
    assert_keeps_secrets(host, *(token.split(".")[2] for token in provider.tokens))


@pytest.mark.long
def test_a_client_that_is_revoked_stops_when_its_token_ends(tmp_path, provider, oauth):
    provider.lifetime = 4
    with host_in(tmp_path, oauth) as host:
        host.wait_for_records(1)
        provider.secret = "another"
        assert host.process.wait(60) == 2
    assert "refuses the client" in host.output().rpartition("error: ")[2]
    assert_keeps_secrets(host, *(token.split(".")[2] for token in provider.tokens))


@pytest.mark.long
@pytest.mark.parametrize("failure", [(0, {}), (429, {}), (400, {"error": "temporarily_unavailable"}), (200, {})])
def test_a_provider_that_is_down_at_the_start_is_waited_for(tmp_path, provider, oauth, failure):
    provider.failure = failure
    with host_in(tmp_path, oauth) as host:
        host.wait_for_log("connecting again")
        provider.failure = None
        host.wait_for_records(1)


def test_each_spelling_of_a_login_works(tmp_path, provider, oauth):
    credentials = "sasl.oauthbearer.client.credentials.client"
    newer = {f"{credentials}.id": CLIENT_ID, f"{credentials}.secret": CLIENT_SECRET, "sasl.oauthbearer.scope": "a b"}
    librdkafka = {
        "sasl.jaas.config": None,
        "sasl.login.callback.handler.class": None,
        "sasl.oauthbearer.method": "oidc",
        "sasl.oauthbearer.client.id": CLIENT_ID,
        "sasl.oauthbearer.client.secret": CLIENT_SECRET,
    }
    provided = {"druid.dynamic.config.provider": {"type": "mapString", "config": newer}}
    reads(tmp_path, oauth | {"sasl.jaas.config": jaas(clientId="overridden", scope="old")} | provided)
    reads(tmp_path, oauth | librdkafka)
    provider.secret = urllib.parse.quote_plus(CLIENT_SECRET)
    reads(tmp_path, oauth | newer | {"sasl.oauthbearer.header.urlencode": True}, provider.secret)
    assert [form.get("scope") for form in provider.forms] == ["a b", None, "a b"]
    (tmp_path / "token").write_text(provider.token() + "\n")
    reads(tmp_path, oauth | {ENDPOINT: (tmp_path / "token").as_uri()}, provider.tokens[-1].split(".")[2])


def test_extensions_reach_the_broker(tmp_path, broker, stores, oauth):
    """Kafka's own validator drops them unseen, so a relay that ends TLS reads the login."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(stores.path("server.pem"))
    trusting = ssl.create_default_context(cafile=stores.path("root.pem"))
    address, port = broker.addresses["OAUTH"].split(":")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        properties = oauth | {
            "bootstrap.servers": f"127.0.0.1:{server.getsockname()[1]}",
            "sasl.jaas.config": jaas(clientId=CLIENT_ID, clientSecret=CLIENT_SECRET, extension_logicalCluster="lkc-1"),
            "sasl.oauthbearer.extensions": "identityPoolId=pool-2",
        }
        with (
            host_in(tmp_path, properties),
            context.wrap_socket(server.accept()[0], server_side=True) as client,
            trusting.wrap_socket(socket.create_connection((address, int(port))), server_hostname=address) as real,
        ):
            while b"auth=Bearer" not in (request := frame(client)):
                real.sendall(request)
                client.sendall(frame(real))
    assert request.split(b"\x01")[-4:-2] == [b"logicalCluster=lkc-1", b"identityPoolId=pool-2"]


def frame(connection):
    connection.settimeout(60)
    with connection.makefile("rb") as stream:
        size = stream.read(4)
        assert size, "it hung up"
        return size + stream.read(int.from_bytes(size))


def test_the_provider_is_reached_with_the_stores_of_the_jaas_entry(tmp_path, stores, provider, mutual, oauth):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=stores.path("root.pem"))
    context.load_cert_chain(stores.path("server.pem"))
    context.verify_mode = ssl.CERT_REQUIRED
    options = {"clientId": CLIENT_ID, "clientSecret": CLIENT_SECRET, "scope": "read"}
    options |= {key: value for key, value in mutual.items() if key.startswith("ssl.")}
    with provider.serving(context) as url:
        assert "inside sasl.jaas.config" in refusal(tmp_path, oauth | {ENDPOINT: url})
        reads(tmp_path, oauth | {ENDPOINT: url, "sasl.jaas.config": jaas(**options)})
        del options["ssl.truststore.location"]
        trust = {"https.ca.location": str(stores.path("root.pem"))}
        reads(tmp_path, oauth | {ENDPOINT: url, "sasl.jaas.config": jaas(**options)} | trust)
    assert provider.forms == [{"grant_type": "client_credentials", "scope": "read"}] * 2


@pytest.mark.parametrize("algorithm", [pytest.param("RS256", marks=pytest.mark.long), "ES256"])
def test_a_signed_assertion_stands_in_for_the_secret(tmp_path, provider, oauth, algorithm):
    key = rsa.generate_private_key(65537, 2048) if algorithm == "RS256" else ec.generate_private_key(ec.SECP256R1())
    provider.client_key, locked = key.public_key(), serialization.BestAvailableEncryption(KEY_PASSWORD.encode())
    (tmp_path / "key").write_bytes(
        key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, locked)
    )
    (tmp_path / "template").write_text(json.dumps({"header": {"kid": "mine"}, "payload": {"team": "data"}}))
    assertion = {
        "algorithm": algorithm,
        "private.key.file": str(tmp_path / "key"),
        "private.key.passphrase": KEY_PASSWORD,
        "template.file": str(tmp_path / "template"),
        "claim.iss": CLIENT_ID,
        "claim.jti.include": True,
    }
    java = {"sasl.oauthbearer.jwt.retriever.class": f"{OAUTH}.JwtBearerJwtRetriever", "sasl.jaas.config": jaas()}
    reads(tmp_path, oauth | java | {f"sasl.oauthbearer.assertion.{name}": it for name, it in assertion.items()})
    signed = provider.forms[0]["assertion"]
    header, claims = (json.loads(decoded(part)) for part in signed.split(".")[:2])
    assert header == {"kid": "mine", "alg": algorithm, "typ": "JWT"} and claims["jti"]
    assert (claims["iss"], claims["team"], claims["exp"] - claims["nbf"]) == (CLIENT_ID, "data", 360)
    (tmp_path / "assertion").write_text(signed)
    ready = {"sasl.oauthbearer.grant.type": JWT_BEARER, "sasl.oauthbearer.assertion.file": str(tmp_path / "assertion")}
    reads(tmp_path, oauth | ready, signed)


def test_a_refusal_says_who_refused_and_what_to_check(tmp_path, provider, oauth):
    wrong = {"sasl.jaas.config": jaas(clientId=CLIENT_ID, clientSecret="looking-glass")}
    message = refusal(tmp_path, oauth | wrong, "looking-glass")
    assert f"{provider.url}: it refuses the client (401 Unauthorized, invalid_client)" in message
    provider.failure, provider.forms = (307, {}), []
    assert f"check {ENDPOINT}" in refusal(tmp_path, oauth) and len(provider.forms) == 1
    provider.failure, provider.audience = None, "another"
    assert "check the token's issuer, audience" in refusal(tmp_path, oauth, "eyJ")


@pytest.fixture(scope="module")
def legal_values():
    command = ["java", *SMALL_JVM, "-cp", f"{ROOT}/target/kafka-broker/*", Path(__file__).with_name("LegalValues.java")]
    legal = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    assert len(legal) > 100 and all(legal.values())
    return legal


def rounds(legal):
    """Each value of each key, in few configs."""
    for index in range(max(map(len, legal.values()))):
        yield {key: values[index] for key, values in legal.items() if index < len(values)}


MADE_UP = ["other", ["other", "another"], "java.lang.Object"]
# Java's parser lets any name through for these. Its client then runs the code of that name, or fails.
REFUSED_IF_MADE_UP = {
    "interceptor.classes",
    "sasl.client.callback.handler.class",
    "sasl.jaas.config",
    "sasl.login.callback.handler.class",
    "sasl.login.class",
    "sasl.mechanism",
    "sasl.oauthbearer.jwt.retriever.class",
    "sasl.oauthbearer.jwt.validator.class",
    ENDPOINT,
    "security.providers",
    "ssl.enabled.protocols",
    "ssl.endpoint.identification.algorithm",
    "ssl.engine.factory.class",
    "ssl.keymanager.algorithm",
    "ssl.keystore.type",
    "ssl.provider",
    "ssl.trustmanager.algorithm",
    "ssl.truststore.type",
}
# These decide which others count, so each of their values is tried alone.
DECIDING = {"bootstrap.servers", "security.protocol", "sasl.mechanism", "sasl.jaas.config", ENDPOINT}


def test_each_value_that_java_takes_is_accepted_or_refused_by_name(tmp_path, legal_values, oauth):
    def refused_among(base, values):
        while values:
            spec = host_in(tmp_path, base | values).spec
            done = subprocess.run([HYDRANT, "check", spec], capture_output=True, text=True)
            if done.returncode == 0:
                return
            key = re.search(r"^error: .*consumerProperties\.([\w.]+): ", done.stderr, re.MULTILINE)[1]
            yield key, values.pop(key)

    credentials = "sasl.oauthbearer.client.credentials.client"
    base = oauth | {f"{credentials}.id": CLIENT_ID, f"{credentials}.secret": CLIENT_SECRET}
    signing = {"sasl.oauthbearer.grant.type": JWT_BEARER, "sasl.oauthbearer.assertion.private.key.pem": "a key"}
    of_assertions = {key: it for key, it in legal_values.items() if ".assertion." in key and not key.endswith("n.file")}
    trials = [(base, values) for values in rounds({k: v for k, v in legal_values.items() if k not in DECIDING})]
    trials += [(base | signing, values) for values in rounds(of_assertions)]
    trials += [(base, {key: value}) for key in DECIDING for value in legal_values[key]]
    refused = [pair for trial in trials for pair in refused_among(*trial)]
    assert {key for key, value in refused if value in MADE_UP} == REFUSED_IF_MADE_UP
    assert {(key, value.strip()) for key, value in refused if value not in MADE_UP} == {
        ("sasl.mechanism", "GSSAPI"),
        ("sasl.mechanism", ""),
        (ENDPOINT, ""),
    }


@pytest.mark.parametrize(
    "turns", [slice(0, 3), pytest.param(slice(3, None), marks=pytest.mark.long)], ids=["few", "rest"]
)
def test_the_values_that_java_takes_read_a_topic(tmp_path, legal_values, oauth, turns):
    """The first turn has Java's defaults, and later ones its least and greatest numbers."""
    # The provider would refuse a secret that is encoded.
    kept = {*oauth, "sasl.oauthbearer.header.urlencode"}
    usable = {
        key: [it for it in values if it not in MADE_UP] for key, values in legal_values.items() if key not in kept
    }
    for values in list(rounds(usable))[turns]:
        reads(tmp_path, oauth | values)


@pytest.mark.long
def test_the_kit_passes_with_a_token(oauth):
    config = {"topic": "kit-${name}", "useEarliestOffset": True, "consumerProperties": oauth}
    library = HYDRANT.with_name("libhydrant_kafka.so")
    report = hydrant("plugins", "test", library, "--type", "kafka", "--config", json.dumps(config), "--seed", 1)
    assert "secrets-kept" in passed_checks(report)
