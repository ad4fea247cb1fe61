"""One file for each part of the HTTP contract. A route's router says which scope it needs."""

from everlearn.api.routes import (
    chat,
    exports,
    jobs,
    media,
    models,
    predictions,
    site,
    tasks,
    versions,
)

# Routes are tried in order, so the busiest come first.
ROUTERS = (
    predictions.router,
    chat.router,
    models.listing,
    models.admin,
    models.reading,
    tasks.uploading,
    tasks.router,
    jobs.router,
    versions.router,
    exports.router,
    media.router,
    site.router,
)
