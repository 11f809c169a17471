"""A token service on loopback whose refresh tokens work once, and made-up logins for Claude Code and Codex."""

import base64
import json
import ssl
import subprocess
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FILES = {"claude": ".claude/.credentials.json", "codex": ".codex/auth.json"}
HOURS_8 = 8 * 3600
_CLAUDE_HOST = "platform.claude.com"


def _jwt(**claims):
    claims["https://api.openai.com/auth"] = {f"chatgpt_{kind}_id": "made-up" for kind in ("account", "user")}
    parts = [json.dumps(part).encode() for part in ({"alg": "none"}, claims, "unsigned")]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def made_up_login(program, number, seconds):
    """The content of a login file, with the refresh token `refresh-NUMBER` and an access token that lasts `seconds`."""
    expiry = int(time.time() + seconds)
    access, refresh = _jwt(exp=expiry, number=number), f"refresh-{number}"
    if program == "claude":
        tokens = {"accessToken": access, "refreshToken": refresh, "expiresAt": expiry * 1000}
        return {"claudeAiOauth": {**tokens, "scopes": ["user:inference"], "subscriptionType": "max"}}
    tokens = {"id_token": _jwt(), "access_token": access, "refresh_token": refresh, "account_id": "made-up"}
    return {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()}


def claims_of(token):
    return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))


class TokenService(ThreadingHTTPServer):
    """Codex can be given its address. Claude Code cannot, so this is also its proxy, which forwards nothing."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.number, self.asked = 1, []
        self.before_reply = lambda: None
        self.guard, self.has_refused = threading.Lock(), threading.Event()
        key, certificate, url = folder / "key.pem", folder / "certificate.pem", f"http://127.0.0.1:{self.server_port}"
        words = f"openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=mock -addext subjectAltName=DNS:{_CLAUDE_HOST}"
        subprocess.run([*words.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        self.environment = {"HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1", "NODE_EXTRA_CA_CERTS": str(certificate)}
        self.environment["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{url}/oauth/token"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def accepts(self, authorization):
        """Only the newest access token works, and only until it expires."""
        claims = claims_of(authorization) if "." in authorization else {}
        return claims.get("number") == self.number and claims["exp"] > time.time()

    def renew(self, token):
        with self.guard:
            self.asked.append(token)
            if token != f"refresh-{self.number}":
                self.has_refused.set()
                return 400, {"error": "invalid_grant"}
            self.number += 1
            tokens = made_up_login("codex", self.number, HOURS_8)["tokens"]
        self.before_reply()
        return 200, {**tokens, "expires_in": HOURS_8, "scope": "user:inference"}

    def handle_error(self, request, client_address):
        """A program that is ended hangs up."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        if self.path != f"{_CLAUDE_HOST}:443":
            return self.send_error(403)
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
            return _Handler(inner, self.client_address, self.server)

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, reply = self.server.renew(asked["refresh_token"])
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body := json.dumps(reply).encode())))
        self.end_headers()
        self.wfile.write(body)
