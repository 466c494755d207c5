#!/usr/bin/env python3
"""An example client. Reads one fact a line, and prints one judgment a line.

serve/client.py http://127.0.0.1:8000 < facts.txt
"""

import json
import os
import sys

import requests
from requests.adapters import HTTPAdapter, Retry

CASES_FOR_A_REQUEST = 64


def main(url: str) -> None:
    session = requests.Session()
    # Predicting changes nothing, so it is safe to send again. Retry waits as long as Retry-After says.
    retry = Retry(total=8, backoff_factor=0.5, status_forcelist=(500, 502, 503), allowed_methods=["POST"])
    session.mount(url, HTTPAdapter(max_retries=retry))
    if key := os.environ.get("NEURJUDGE_API_KEY"):
        session.headers["Authorization"] = f"Bearer {key}"

    cases = [{"id": line, "fact": fact} for line, fact in enumerate(sys.stdin, 1) if fact.strip()]
    for start in range(0, len(cases), CASES_FOR_A_REQUEST):
        part = cases[start : start + CASES_FOR_A_REQUEST]
        response = session.post(f"{url.rstrip('/')}/v1/predict", json={"cases": part}, timeout=600)
        if not response.ok:
            sys.exit(f"{response.status_code}: {response.text}")
        for judgment in response.json()["judgments"]:
            print(json.dumps(judgment, ensure_ascii=False))


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000")
