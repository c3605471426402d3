"""A stand-in for the Hugging Face hub on loopback, which can be made to fail as the real one does."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.revisions = {}  # (repository, revision) -> (commit, files)
        self.requests = []  # (method, filename)
        self.refusal = None  # (status, X-Error-Code), for every request.
        self.cut = None  # The file whose download breaks off.
        self.is_mirror = False  # A mirror sends none of the hub's headers with an error.
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def push(self, repository, folder, branch="main"):
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
        commit = hashlib.sha1(b"".join(files.values())).hexdigest()
        self.revisions[repository, branch] = self.revisions[repository, commit] = commit, files
        return commit

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, parts = self.server, urlsplit(self.path).path.removeprefix("/api/models").split("/")
        if len(parts) < 5:
            return self.reply(404)
        repository, revision, filename = "/".join(parts[1:3]), unquote(parts[4]), "/".join(parts[5:])
        hub.requests.append((self.command, filename))
        if hub.refusal:
            return self.refuse(*hub.refusal)
        if not any(name == repository for name, _ in hub.revisions):
            return self.refuse(401, "RepoNotFound")
        if (repository, revision) not in hub.revisions:
            return self.refuse(404, "RevisionNotFound")
        commit, files = hub.revisions[repository, revision]
        if parts[3] == "tree":
            listing = [{"type": "file", "path": name, "size": len(data), "oid": "0"} for name, data in files.items()]
            return self.reply(200, json.dumps(listing).encode())
        if filename not in files:
            return self.refuse(404, "EntryNotFound", commit)
        headers = {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha1(files[filename]).hexdigest()}"'}
        return self.reply(200, files[filename], headers, cut=filename == hub.cut)

    do_HEAD = do_GET

    def refuse(self, status, code, commit=None):
        if self.server.is_mirror:
            return self.reply(404)
        return self.reply(status, headers={"X-Error-Code": code, "X-Repo-Commit": commit})

    def reply(self, status, body=b"", headers=(), cut=False):
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **dict(headers)}.items():
            if value:
                self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if cut else body)

    def log_message(self, *_):
        pass
