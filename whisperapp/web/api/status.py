"""What a server says about itself: its models, health, readiness and metrics."""

from threading import Lock, Thread
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ..catalogue import OPENAI_NAME
from ..refusals import Refusal
from ..service import Service

router = APIRouter()

_loading = Lock()


@router.get("/health")
@router.get("/v1/health")
async def health(request: Request) -> dict[str, Any]:
    service = request.app.state.service
    return {"status": "ok", "jobs": service.queue.taken, "models_loaded": len(service.pool)}


@router.get("/ready")
async def ready(request: Request) -> Response:
    """Ready once the default model has loaded, which asking sets off, and until the server starts to stop."""
    service: Service = request.app.state.service
    source = service.catalogue.sources[service.catalogue.default]
    if service.queue.is_draining:
        return JSONResponse({"status": "draining"}, 503)
    if service.pool.has_loaded(source):
        return JSONResponse({"status": "ready"})
    if _loading.acquire(blocking=False):
        Thread(target=_load, args=(service, source), name="whisperapp-loader", daemon=True).start()
    return JSONResponse({"status": "loading"}, 503)


@router.get("/metrics")
def metrics(request: Request) -> Response:
    return Response(generate_latest(request.app.state.service.monitor.registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/models")
async def list_models(request: Request) -> dict[str, Any]:
    names = [OPENAI_NAME, *request.app.state.service.catalogue.sources]
    return {"object": "list", "data": [_describe(name) for name in names]}


@router.get("/v1/models/{name:path}")
async def retrieve_model(request: Request, name: str) -> dict[str, Any]:
    request.app.state.service.catalogue.choose(name, "transcribe")
    return _describe(name)


def _load(service: Service, source: str) -> None:
    try:
        service.pool.load(source)
    except Exception as error:
        Refusal.logged(error)
    finally:
        _loading.release()


def _describe(name: str) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": 0, "owned_by": "whisperapp"}
