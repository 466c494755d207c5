"""The routes."""

from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from importlib.resources import files
from typing import Any, Protocol

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from neurjudge.cases import Case, Extras, Judgment, Reject
from neurjudge.inference.notes import Language
from neurjudge.web import schema
from neurjudge.web.access import Access
from neurjudge.web.intake import Limits, read_request

RETRY_SECONDS = 2
_PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_PAGE_HEADERS = {
    **_PRIVATE,
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
}
_PAGE = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/words.js": ("words.js", "text/javascript"),
}


class BusyError(Exception):
    """The request may succeed if it is sent again."""


class Backend(Protocol):
    indexed: int  # cases to find precedents among

    async def judge(
        self, cases: Sequence[Case | Reject], language: Language, extras: Extras
    ) -> list[Judgment]: ...

    async def describe(self) -> dict[str, Any]: ...


def create_app(backend: Backend, access: Access, limits: Limits) -> FastAPI:
    app = FastAPIOffline(  # FastAPI's own /docs would load scripts from a CDN
        title="NeurJudge",
        version=version("neurjudge"),
        description="Predicts the charge, article and term: advice for a professional to check.",
        redoc_url=None,
    )
    documented = [Depends(HTTPBearer(auto_error=False))] if access.digest else []

    @app.post(
        "/v1/predict",
        summary="Judge cases",
        dependencies=documented,
        responses=schema.RESPONSES,
        openapi_extra={"requestBody": schema.REQUEST_BODY},
    )
    async def predict(request: Request) -> Response:
        access.admit(request)
        cases, language, extras = await read_request(request, limits)
        if extras.precedents and not backend.indexed:
            raise HTTPException(422, "This service has no index of cases. Leave out `precedents`.")
        judgments = await backend.judge(cases, language, extras)
        return JSONResponse({"judgments": [judgment.to_dict() for judgment in judgments]}, headers=_PRIVATE)

    @app.get("/v1/model", summary="The model's id and labels, and the limits", dependencies=documented)
    async def model(request: Request) -> Response:
        access.admit(request)
        about = {**await backend.describe(), "indexed_cases": backend.indexed, "limits": asdict(limits)}
        return JSONResponse(about, headers=_PRIVATE)

    @app.get("/healthz", summary="Whether the service is up")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.exception_handler(BusyError)
    async def busy(_: Request, error: BusyError) -> Response:
        return JSONResponse({"detail": str(error)}, 503, {"Retry-After": str(RETRY_SECONDS)})

    for path, (name, kind) in _PAGE.items():
        _add_file(app, path, files("neurjudge.web").joinpath("page", name).read_bytes(), kind)
    return app


def _add_file(app: FastAPI, path: str, content: bytes, kind: str) -> None:
    @app.get(path, include_in_schema=False)
    async def send() -> Response:
        return Response(content, headers=_PAGE_HEADERS, media_type=kind)
