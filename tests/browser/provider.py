"""A mock OIDC provider on loopback, which signs in whoever `email` names."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.email = f"http://127.0.0.1:{self.server_port}", ""
        self.key = RSAKey.generate_key(2048, {"kid": "1"})
        self.extra_claims = {}  # override those of the ID token; None removes one
        self.extra_metadata = {}
        self.signing_key = self.key
        self.token_request = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address, provider = urlsplit(self.path), self.server
        if address.path == "/authorize":
            query = dict(parse_qsl(address.query))
            back = urlencode({"code": query["nonce"], "state": query["state"]})
            self.send_response(302)
            self.send_header("Location", f"{query['redirect_uri']}?{back}")
            self.end_headers()
        elif address.path == "/keys":
            self.send_json({"keys": [provider.key.as_dict(private=False)]})
        else:
            paths = {
                "issuer": "",
                "authorization_endpoint": "/authorize",
                "token_endpoint": "/token",
                "jwks_uri": "/keys",
            }
            self.send_json({name: provider.url + path for name, path in paths.items()} | provider.extra_metadata)

    def do_POST(self):
        form, provider = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())), self.server
        claims = {"iss": provider.url, "aud": "dxlab", "sub": provider.email, "email": provider.email}
        claims["email_verified"] = True
        claims |= {"nonce": form["code"], "iat": int(time.time()), "exp": int(time.time()) + 600}
        claims = {name: value for name, value in (claims | provider.extra_claims).items() if value is not None}
        provider.token_request = form
        token = jwt.encode({"alg": "RS256", "kid": "1"}, claims, provider.signing_key)
        self.send_json({"access_token": "unused", "token_type": "Bearer", "id_token": token})

    def send_json(self, content):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *arguments):
        pass
