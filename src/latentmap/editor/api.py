"""The page's requests. Each carries the study's text, so the server keeps no draft that could fall out of step."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

import latentmap as lm
from latentmap import files
from latentmap.editor import answers, edits, view
from latentmap.editor.reading import BLANK, StudyText
from latentmap.editor.study_file import ChangedOnDisk, StudyFile
from latentmap.editor.workers import Abandoned, Worker, reported
from latentmap.errors import LatentmapError

Json = dict[str, Any]
Endpoint = Callable[[Request, Json], Awaitable[Json | bytes]]


class Api:
    """Answers requests about `file`. Bad input is answered with a `problem`, which the page shows in place."""

    def __init__(self, file: StudyFile) -> None:
        self._file = file
        # One for each kind of question, so that a long search for a plan does not delay the map.
        self._workers = {kind: Worker() for kind in ("proofs", "map", "explanation", "plan", "export")}

    def routes(self) -> list[Route]:
        """One for each request. The keys of its JSON body are the arguments of the function that answers it."""
        quick = (self.open, self.example, self.read, self.edit)
        endpoints: dict[str, Endpoint] = {handler.__name__: partial(_in_thread, handler) for handler in quick}
        questions: dict[str, tuple[Callable[..., Json | bytes], str]] = {
            "proofs": (answers.proofs, "proofs"),
            "map": (answers.the_map, "map"),
            "explanation": (answers.explanation, "explanation"),
            "plan": (answers.plan, "plan"),
            "report": (answers.report, "export"),
            "pictures": (answers.pictures, "export"),
        }
        endpoints |= {name: partial(self._ask, *question) for name, question in questions.items()}
        endpoints["save"] = self._save
        return [Route(f"/api/{name}", partial(_respond, run), methods=["POST"]) for name, run in endpoints.items()]

    def start(self) -> None:
        """Starts the workers whose first answer nobody should have to wait for."""
        for kind in ("map", "proofs", "explanation"):
            self._workers[kind].start()

    def stop(self) -> None:
        """Ends all workers."""
        for worker in self._workers.values():
            worker.stop()

    def open(self) -> Json:
        """The file as it is on disk now, and the examples to begin from."""
        text, version = self._file.read()
        path = self._file.path
        examples = list(lm.examples().items())
        return {"path": str(path), "name": path.name, "text": text, "version": version, "examples": examples}

    def example(self, name: str | None) -> Json:
        """The text of the example `name`, or of a blank study."""
        if self._file.path.suffix.lower() == ".json":
            content = lm.example(name).to_dict() if name else {"graph": "", "datasets": {"observed": {}}}
            return {"text": files.json_text(content)}
        return {"text": lm.example(name).to_yaml() if name else BLANK}

    def read(self, text: str) -> Json:
        """What the page draws for `text`."""
        return {"study": view.of_study(StudyText.read(text, self._file.path))}

    def edit(self, text: str, kind: str, arguments: Json) -> Json:
        """`text` after the edit `kind` with its `arguments`, and what the page draws for that."""
        result, notices = edits.apply(StudyText.read(text, self._file.path), kind, arguments)
        return {"text": result.text, "study": view.of_study(result), "notices": notices}

    async def _save(self, request: Request, body: Json) -> Json:
        """Not in a thread, so that two saves cannot interleave."""
        try:
            return {"version": self._file.save(body["text"], body["version"])}
        except ChangedOnDisk as change:
            return {"changed_on_disk": change.version}

    async def _ask(self, question: Callable[..., Json | bytes], kind: str, request: Request, body: Json) -> Any:
        study = (await run_in_threadpool(StudyText.read, body.pop("text"), self._file.path)).study
        if not study.latents:
            raise LatentmapError("the study has no latents yet", "add some to the graph")
        return await self._workers[kind].ask(partial(question, study, **body), request.is_disconnected)


async def _in_thread(handler: Callable[..., Json], request: Request, body: Json) -> Json:
    return await run_in_threadpool(handler, **body)


async def _respond(run: Endpoint, request: Request) -> Response:
    status = 200
    try:
        answer = await run(request, await request.json())
    except (Abandoned, ClientDisconnect):
        return Response(status_code=204)
    except LatentmapError as error:
        answer = {"problem": view.of_problem(error)}
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        problem = LatentmapError(f"the request was not understood: {error!r}", "reload the page")
        answer, status = {"problem": view.of_problem(problem)}, 400
    except Exception as error:
        answer, status = {"problem": view.of_problem(reported(error))}, 500
    if isinstance(answer, bytes):
        return Response(answer, media_type="application/octet-stream")
    return Response(json.dumps(answer), status, media_type="application/json")
