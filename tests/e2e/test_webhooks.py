"""flamewatch test-webhook against receivers that check a message as the real ones are documented to."""
import base64
import hashlib
import hmac
import os
import ssl
import time
import urllib.parse

import pytest

from support.certificates import Authority
from support.harness import flamewatch
from support.receiver import Receiver

KEYS = [b"an old key of twenty-four+", b"a new key, which is thirty-two b"]


def signature(key, message):
    return base64.b64encode(hmac.new(key, message, hashlib.sha256).digest()).decode()


def send(tmp_path, settings, *flags, status=0, **options):
    (tmp_path / "a.conf").write_text("[agent]\nhost = h1\n" + settings)
    return flamewatch("test-webhook", "--config", tmp_path / "a.conf", *flags, status=status, **options)


def test_the_bare_event_verifies_with_either_key(tmp_path):
    (tmp_path / "secret").write_text("".join(f"whsec_{base64.b64encode(key).decode()}\r\n" for key in KEYS))
    with Receiver() as receiver:
        for flags in ([], ["--resolved"]):
            send(tmp_path, f"[webhook a]\nurl = {receiver.url}\nsecret_file = secret\nseverity = high\n", *flags)
    firing, resolved = receiver.calls
    for call in receiver.calls:
        signed = f"{call.headers['webhook-id']}.{call.headers['webhook-timestamp']}.".encode() + call.body
        assert call.headers["webhook-signature"].split() == [f"v1,{signature(key, signed)}" for key in KEYS]
        assert abs(int(call.headers["webhook-timestamp"]) - time.time()) < 300
    assert (firing.json["state"], resolved.json["state"]) == ("firing", "resolved")
    assert firing.json["id"] == resolved.json["id"]
    assert firing.headers["webhook-id"] != resolved.headers["webhook-id"]


def robot(call):
    path, _, query = call.path.partition("?")
    query, body = dict(urllib.parse.parse_qsl(query)), call.json
    if path == "/dingtalk":
        good = query["sign"] == signature(b"SECright", f"{query['timestamp']}\nSECright".encode())
        return 200, {"errcode": 0 if good and "keyword" in body["text"]["content"] else 310000}
    if path == "/feishu":
        good = body["sign"] == signature(f"{body['timestamp']}\nSECright".encode(), b"") and body["msg_type"] == "text"
        return 200, {"code": 0 if good else 19021}
    if path == "/wecom":
        return 200, {"errcode": 0} if query["key"] == "SECright" else {"errcode": 93000, "errmsg": f"bad: {call.path}"}
    return (200, b"ok") if path.endswith("SECright") and body["text"] else (404, f"no_service {path}".encode())


@pytest.mark.parametrize("secret, status", [("SECright", 0), ("SECwrong", 1)])
def test_chat_receivers_take_the_right_secret_and_no_message_shows_it(tmp_path, secret, status):
    with Receiver(robot) as receiver:
        (tmp_path / "secret").write_text(secret)
        (tmp_path / "slack").write_text(f"{receiver.url}/services/{secret}\n")
        result = send(tmp_path, f"""
            [webhook d]\nformat = DingTalk\nurl = {receiver.url}/dingtalk?access_token=t\nsecret_file = secret
            prefix = keyword
            [webhook f]\nformat = feishu\nurl = {receiver.url}/feishu\nsecret_file = secret
            [webhook w]\nformat = wecom\nurl = {receiver.url}/wecom?key={secret}
            [webhook s]\nformat = slack\nurl_file = slack""", status=status)
    assert (result.stdout.count("delivered"), result.stderr.count("would be dropped")) == ((0, 4) if status else (4, 0))
    assert secret not in result.stdout + result.stderr


def test_redirects_proxies_and_endless_replies():
    with Receiver() as elsewhere, Receiver(lambda call: (307, b"", {"Location": elsewhere.url})) as receiver:
        assert "redirect" in flamewatch("test-webhook", receiver.url, status=1).stderr
        receiver.answer = lambda call: (200, b"x" * 20_000_000)
        flamewatch("test-webhook", "--webhook", receiver.url,
                   env={**os.environ, "http_proxy": elsewhere.url, "no_proxy": ""})
        assert not elsewhere.calls


def test_tls_with_a_private_authority_and_a_client_certificate(tmp_path):
    authority = Authority(tmp_path)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority.file)
    context.load_cert_chain(*authority.issue("server", "serverAuth"))
    context.verify_mode = ssl.CERT_REQUIRED
    authority.issue("client", "clientAuth")
    (tmp_path / "password").write_text("pass word\n")
    receiver = Receiver()
    receiver.server.socket = context.wrap_socket(receiver.server.socket, server_side=True)
    with receiver:
        hook = f"[webhook]\nurl = {receiver.url.replace('http', 'https')}\nuser = me\npassword_file = password\n"
        identity = "cert_file = client.crt\nkey_file = client.key\n"
        assert "set ca_file" in send(tmp_path, hook + identity, status=1).stderr
        assert "would be retried" in send(tmp_path, hook + "ca_file = ca.crt\n", status=1).stderr
        assert not receiver.calls
        send(tmp_path, hook + "ca_file = ca.crt\n" + identity)
    assert receiver.calls[0].headers["Authorization"] == "Basic " + base64.b64encode(b"me:pass word").decode()


@pytest.mark.parametrize("settings, says", [
    ("", "has no [webhook NAME] section"),
    ("[webhook a]\nformat = slack\n", "a.conf:3: [webhook a]: url or url_file is required"),
    ("[webhook a]\nurl = http://127.0.0.1\nformat = teams\n", "a.conf:5: format: 'teams' is not json, alertmanager"),
    ("[webhook a]\nurl = http://127.0.0.1\nsecret_file = a.conf\n", "must be whsec_"),
    ("[webhook a]\nurl = http://127.0.0.1\nca_file = none.crt\n", "none.crt: cannot open"),
])
def test_bad_settings(tmp_path, settings, says):
    assert says in send(tmp_path, settings, "--dry-run", status=2).stderr
