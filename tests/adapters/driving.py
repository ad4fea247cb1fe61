"""One model on a running site, driven over HTTP as its user would."""

import io
import zipfile


class Driver:
    def __init__(self, site, kind, backbone, **settings):
        self.site, self.kind, self.backbone, self.settings = site, kind, str(backbone), settings
        self.name = site.create(kind, self.backbone, settings=settings)
        self.path = f"/v1/models/{self.name}"

    def twin(self, **settings):
        """A fresh model on the same backbone."""
        return Driver(self.site, self.kind, self.backbone, **self.settings | settings)

    def get(self, path=""):
        return self.site.ask("GET", self.path + path)

    def post(self, path, **request):
        return self.site.ask("POST", self.path + path, **request)

    def job(self, path, content=None, method="POST", **params):
        """The job once it has ended, well or badly."""
        stream = content and io.BytesIO(content)  # httpx sends one large `bytes` very slowly
        asked = self.site.ask(method, self.path + path, params=params, content=stream)
        return self.site.wait(asked)

    def do(self, path, content=None, method="POST", **params):
        job = self.job(path, content, method, **params)
        assert job["state"] == "succeeded", job["error"]
        return job

    def scores(self, version="head", field="score"):
        tasks = self.get(f"/versions/{version}")["metrics"]["tasks"]
        return {task: found[field] for task, found in tasks.items()}

    def evaluate(self, upload, version):
        return self.do("/evaluations", upload, version=version)["report"]["evaluation"]

    def predict(self, media, field="image", **form):
        files = [(field, (f"{n}", content)) for n, content in enumerate(media)]
        route = "/answer" if self.kind == "vqa" else "/classify"
        return self.post(route, files=files, data=form)["results"]

    def download(self, path, **params):
        response = self.site.http.get(self.path + path, params=params)
        assert response.is_success, response.text
        return response.content

    def export(self, into, **params):
        zipfile.ZipFile(io.BytesIO(self.download("/versions/head/export", **params))).extractall(
            into
        )
        return into
