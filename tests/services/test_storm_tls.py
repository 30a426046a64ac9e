"""The Java connector against a host that asks for a token and a client certificate."""

import subprocess

import pytest

from certificates import Authority, tls_config
from hosts import Host
from old_storms import old_release
from processes import wait_until
from storms import NEWEST, Storm

pytestmark = pytest.mark.storm
TOKEN, PASSWORD = "open-sesame", "not-for-the-logs"


# TLS is the JVM's work, so one version on Java 8 stands for the others.
@pytest.fixture(params=["newest", pytest.param("1.2.4", marks=pytest.mark.long)])
def storm(request, tmp_path, zookeeper, monkeypatch):
    monkeypatch.setenv("STORE_PASSWORD", PASSWORD)
    monkeypatch.setenv("HOST_TOKEN", TOKEN)
    release = NEWEST if request.param == "newest" else old_release(request.param)
    with Storm.local(tmp_path, zookeeper, release=release) as local:
        yield local


def wait_for_error(storm, name, *texts):
    def is_shown():
        errors = storm.ask("errors", name)
        return all(text in errors for text in texts)

    wait_until(f"Storm's UI shows {texts}", is_shown)


def guarded_host(folder, authority, **config):
    return Host.listening(folder, token=TOKEN, tls=tls_config(authority.issue("host"), authority), **config)


def test_wrong_files_fail_batches_until_they_are_replaced_and_every_record_lands_once(tmp_path, storm):
    ours, theirs = Authority(tmp_path), Authority(tmp_path, "stranger")
    trusted, worker = tmp_path / "trusted.pem", theirs.issue("worker")
    trusted.write_bytes(theirs.certificate.read_bytes())
    with guarded_host(tmp_path, ours) as host:
        url = f"https://127.0.0.1:{host.port}"
        storm.submit("numbers", end=2000, failures=0.1, urls=url, token=TOKEN, ca=trusted, **worker._asdict())
        wait_for_error(storm, "numbers", "is not trusted", "withCa")
        trusted.write_bytes(ours.certificate.read_bytes())
        wait_for_error(storm, "numbers", "must be the CA of this one")
        assert host.processed() == 0
        ours.issue("worker")
        host.wait_for_records(300)
        host.restart()
        host.wait_for_records(2000)
        assert host.lost_and_repeated(2000) == (0, 0)
    assert TOKEN not in storm.output()


def test_without_a_client_certificate_nothing_lands_and_a_key_store_gives_one(tmp_path, storm, zookeeper):
    authority, store = Authority(tmp_path), tmp_path / "worker.p12"
    certificate, key = authority.issue("worker")
    export = ["openssl", "pkcs12", "-export", "-passout", "env:STORE_PASSWORD"]
    subprocess.run([*export, "-in", certificate, "-inkey", key, "-out", store], check=True)
    with guarded_host(tmp_path, authority, zookeeper={"connect": zookeeper.address}) as host:
        settings = {
            "end": 500,
            "zookeeper": zookeeper.address,
            "tokenVariable": "HOST_TOKEN",
            "ca": authority.certificate,
        }
        storm.submit("anonymous", **settings)
        wait_for_error(storm, "anonymous", "give one with withClientCertificate")
        storm.ask("kill", "anonymous", wait=0)
        assert host.processed() == 0
        storm.submit("known", keyStore=store, **settings)
        host.wait_for_records(500)
        assert host.lost_and_repeated(500) == (0, 0)
    assert PASSWORD not in storm.output()


@pytest.mark.long
def test_a_cleartext_url_from_zookeeper_gets_no_token(tmp_path, storm, zookeeper):
    # It reaches this test's host on Linux, but is no loopback address by its text.
    with Host.listening(tmp_path, token=TOKEN) as host, zookeeper.client() as client:
        client.create("/stormdruid/host", b'{"url":"http://0.0.0.0:%d"}' % host.port, makepath=True)
        storm.submit("numbers", end=500, zookeeper=zookeeper.address, token=TOKEN)
        wait_for_error(storm, "numbers", "unencrypted", "allowCleartext()")
        assert host.processed() == 0
        client.set("/stormdruid/host", b'{"url":"%s"}' % host.url.encode())
        host.wait_for_records(500)
        assert host.lost_and_repeated(500) == (0, 0)
