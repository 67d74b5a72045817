"""The image's entry point: the operator, a trainer or a server. Each imports only what it needs."""

import argparse
import asyncio
import logging
import os
import signal
import sys

from pythonjsonlogger.json import JsonFormatter


def main() -> None:
    arguments = _parser().parse_args()
    _log_as_json()
    if arguments.program == "operator":
        from tagwatch_operator.control.run import run
        from tagwatch_operator.manifests.pods import Image

        image = Image(arguments.image, arguments.image_pull_policy, tuple(arguments.image_pull_secret))
        asyncio.run(run(image, arguments.namespace, arguments.host))
    elif arguments.program == "train":
        from tagwatch_operator.pods.trainer import train

        # A container's first process ignores SIGTERM unless it has a handler. Nothing needs cleaning up.
        signal.signal(signal.SIGTERM, lambda number, frame: os._exit(128 + number))
        asyncio.run(train(arguments.revisions, job=os.environ["TAGWATCH_JOB"]))
    else:
        import uvloop

        from tagwatch_operator.pods.server import serve

        uvloop.run(serve(arguments.host))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tagwatch-pod", description="Runs one of Tagwatch's programs in a pod."
    )
    programs = parser.add_subparsers(dest="program", required=True)
    operator = programs.add_parser("operator", help="reconcile Fleets and Machines")
    operator.add_argument("--image", required=True, help="the image for Jobs and servers")
    operator.add_argument("--image-pull-policy", default="IfNotPresent")
    operator.add_argument("--image-pull-secret", action="append", default=[], help="may be repeated")
    operator.add_argument("--namespace", action="append", default=[], help="may be repeated; all if left out")
    trainer = programs.add_parser("train", help="train ModelRevisions")
    trainer.add_argument("revisions", nargs="+")
    server = programs.add_parser("serve", help="serve a Fleet")
    for listener in (operator, server):
        listener.add_argument("--host", default="", help="the address to listen on; all if left out")
    return parser


def _log_as_json() -> None:
    handler = logging.StreamHandler(sys.stderr)
    names = {"levelname": "level", "name": "logger"}
    handler.setFormatter(
        JsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp="time")
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    for own in ("tagwatch", "tagwatch_operator"):
        logging.getLogger(own).setLevel(logging.INFO)


if __name__ == "__main__":
    main()
