"""The shop of docs/tutorial.md: python3 shop.py web|worker|export|report"""

import os
import sqlite3
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

DATA = Path(os.environ["DATA"])
db = sqlite3.connect(DATA / "shop.db", isolation_level=None, timeout=30)
db.execute("create table if not exists orders (id integer primary key, shipped default 0)")


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.answer("open")

    def do_POST(self) -> None:
        self.answer(f"order {db.execute('insert into orders default values').lastrowid} taken")

    def answer(self, text: str) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{text}\n".encode())


def web() -> None:
    HTTPServer(("127.0.0.1", int(os.environ["PORT_HTTP"])), Shop).serve_forever()


def worker() -> None:
    while True:
        for (order,) in db.execute("select id from orders where not shipped").fetchall():
            db.execute("update orders set shipped = 1 where id = ?", (order,))
            print(f"order {order} shipped", flush=True)
        time.sleep(0.5)


def export() -> None:
    shipped = db.execute("select id from orders where shipped")
    (DATA / "shipped.txt").write_text("".join(f"{order}\n" for (order,) in shipped))


def report() -> None:
    print("orders shipped:", len((DATA / "shipped.txt").read_text().split()))


{"web": web, "worker": worker, "export": export, "report": report}[sys.argv[1]]()
