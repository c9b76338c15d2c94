"""The routes behind the review page. They follow the page, and may change with any version.

Each request for a change names the state that the page showed, and gets status 409 if that is out of date.
"""

from fastapi import APIRouter

from newleaf.project import Project
from newleaf.server.review.candidates import candidate_routes
from newleaf.server.review.inputs import input_routes
from newleaf.server.review.releases import release_routes
from newleaf.server.service import Service


def review_routes(service: Service, project: Project) -> APIRouter:
    routes = APIRouter(prefix="/review", tags=["The review page"])
    for part in (candidate_routes, input_routes, release_routes):
        routes.include_router(part(service, project))
    return routes
