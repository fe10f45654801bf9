"""Write a trained run as an ONNX file, which runs without Python or JAX."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", metavar="RUN")
    parser.add_argument("--out", required=True, metavar="FILE.onnx")
    parser.add_argument(
        "--um_per_px",
        type=float,
        metavar="X",
        help="the scale of the images that the file will see (default: that of the training)",
    )


def run(arguments: argparse.Namespace) -> int:
    from wearjax.workflows.export import export

    done = export(arguments.workdir, arguments.out, um_per_px=arguments.um_per_px)
    print(f"Wrote {done.path}. In onnxruntime it is within {done.difference:.1g} of JAX.")
    if done.doubt:
        print(f"Do not rely on its masks: {done.doubt}.")
    return 0
