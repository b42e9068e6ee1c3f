#!/usr/bin/env python3
"""Times GCN, GAT, R-GCN, inference and Cora against DGL, and LABOR against uniform sampling.

It needs h5py and NumPy to convert the graphs for DGL. See docs/benchmarks.md.
"""

import argparse
import functools
import tempfile
import time
from pathlib import Path

import numpy as np
from graphs import PEER_WARM_UP_STEPS, export_graph
from turns import (
    PEER_ENVIRONMENT,
    ROOT,
    Contenders,
    Figures,
    count_cores,
    generate_graph,
    last_json,
    peer_precisions,
    print_table,
    rondo,
    run,
    summarize,
    take_turns,
)

JOBS = ["gcn", "gat", "rgcn", "inference", "cora", "labor"]
RELATIONS, RELATION_FANOUTS = 3, "5,3,2"  # These must match dgl_models.py.
IMPORT = "gnn import --undirected --keep-duplicates"


def import_relations(arrays: Path, folder: Path) -> Path:
    """Imports the graph with its edges divided among three relations, through OGB's layout."""
    edges, features, labels = (
        np.load(arrays / f"{name}.npy") for name in ["edges", "features", "labels"]
    )
    edges = np.hstack([edges, edges[::-1]])
    kinds = edges.sum(0) % RELATIONS
    lists = {
        f"node___r{r}___node": np.ascontiguousarray(edges[:, kinds == r]) for r in range(RELATIONS)
    }
    raw = folder / "raw"
    raw.mkdir()
    np.savez(raw / "edge_index_dict", **lists)
    np.savez(raw / "num_edges_dict", **{name: [part.shape[1]] for name, part in lists.items()})
    for name, values in [
        ("num_nodes_dict", [len(labels)]),
        ("node_feat", features),
        ("node-label", labels),
    ]:
        np.savez(raw / name, node=values)
    rondo(
        1,
        "gnn import --split 0.08,0.01,0.01 --directed --keep-duplicates",
        folder,
        output=folder / "typed.h5",
    )
    return folder / "typed.h5"


def run_peer(args: argparse.Namespace, *words: object) -> Figures:
    command = [args.dgl, ROOT / "benchmarks/dgl_models.py", *words, f"--threads={count_cores()}"]
    return last_json(run(*command, environment=PEER_ENVIRONMENT))


def sampled(args: argparse.Namespace, model: str, graph: Path, arrays: Path) -> Contenders:
    words = f"gnn train --model {model} --dropout 0 --no-eval --drop-last"
    if model == "rgcn":
        words, graph = (
            f"{words} --fanouts {RELATION_FANOUTS}",
            import_relations(arrays, graph.parent),
        )
    contenders: Contenders = {
        "Rondo": functools.partial(
            summarize, 1, words, graph=graph, max_steps=args.steps + PEER_WARM_UP_STEPS
        )
    }
    loaders: dict[str, list[str]] = {"DGL": []} | (
        {} if model == "rgcn" else {"DGL GraphBolt": ["--graphbolt"]}
    )
    for precision in peer_precisions():
        for name, flags in loaders.items():
            flags = [*flags, f"--precision={precision}", f"--steps={args.steps}"]
            contenders[f"{name}, {precision}"] = functools.partial(
                run_peer, args, model, arrays, *flags
            )
    return contenders


def inference(args: argparse.Namespace, folder: Path, arrays: Path) -> Contenders:
    """Returns the inference benchmarks. All nodes of their graph but two are test nodes."""
    nodes = len(np.load(arrays / "labels.npy"))
    graph, model = folder / "all.h5", folder / "model"
    rondo(1, IMPORT, arrays, split=f"1,1,{nodes - 2}", output=graph)
    rondo(1, "gnn train --model sage --no-eval --max-steps 1", graph=graph, model_output_dir=model)
    contenders: Contenders = {
        f"Rondo, {precision}": functools.partial(
            summarize, 1, "gnn test", graph=graph, model_path=model, precision=precision
        )
        for precision in ["bf16", "fp32"]
    }
    for precision in peer_precisions():
        contenders[f"DGL, {precision}"] = functools.partial(
            run_peer, args, "inference", arrays, f"--precision={precision}"
        )
    return contenders


def cora(args: argparse.Namespace, folder: Path) -> Contenders:
    """Returns the end-to-end Cora benchmarks. Rondo and DGL read the same NumPy folder."""
    arrays, graph, program = folder / "cora", folder / "cora.h5", ROOT / "build/rondo"
    rondo(1, "gnn import --undirected", args.cora, output=graph)
    export_graph(graph, arrays)

    def ours() -> Figures:
        run(program, "gnn", "import", arrays, "--undirected", "--output", graph)
        flags = ["--config", ROOT / "configs/cora-gcn.toml", "--model-output-dir", folder / "gcn"]
        run(program, "gnn", "train", "--graph", graph, "--overwrite", *flags)
        line = run(program, "gnn", "test", "--graph", graph, "--model-path", folder / "gcn").split()
        return {"accuracy": float(line[line.index("accuracy:") + 1])}

    def timed(job: "functools.partial[Figures]") -> Figures:
        start = time.perf_counter()
        return job() | {"examples_per_second": 3600 / (time.perf_counter() - start)}

    jobs = {
        "Rondo": functools.partial(ours),
        "DGL": functools.partial(run_peer, args, "cora", arrays),
    }
    return {name: functools.partial(timed, job) for name, job in jobs.items()}


def time_to_accuracy(args: argparse.Namespace, graph: Path, folder: Path) -> None:
    print(f"\n| Sampler | Seed | Seconds to a validation accuracy of {args.accuracy} | Steps |")
    print("|---|---|---|---|")
    for seed in range(min(args.repeats, 3)):
        for sampler in ["uniform", "labor"]:
            flags = {
                "graph": graph,
                "sampler": sampler,
                "seed": seed,
                "model_output_dir": folder / f"{sampler}{seed}",
            }
            seconds = steps = score = 0.0
            for passes in range(1, 31):
                summary = summarize(
                    1, "gnn train --model sage --resume", num_passes=passes, **flags
                )
                seconds, steps = (
                    seconds + sum(summary["phase_seconds"].values()),
                    steps + summary["steps"],
                )
                if (score := summary.get("validation_accuracy", 0)) >= args.accuracy:
                    break
            reached = f"{seconds:.1f}" if score >= args.accuracy else "not reached"
            print(f"| `{sampler}` | {seed} | {reached} | {steps:.0f} |")


def compare(job: str, contenders: Contenders, repeats: int) -> None:
    results = take_turns(contenders, repeats)
    print(f"\n{job}\n")
    print_table(
        results, "Runs an hour" if job == "cora" else "Nodes a second", ("accuracy", "Accuracy")
    )
    best = [
        max(figures["examples_per_second"] for name, figures in results.items() if side in name)
        for side in ["Rondo", "DGL"]
    ]
    print(f"\nRondo's best is {best[0] / best[1]:.2f} times DGL's.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=JOBS, metavar="|".join(JOBS))
    parser.add_argument(
        "--dgl", metavar="PYTHON", required=True, help="an interpreter that has dgl"
    )
    parser.add_argument("--data", type=Path, help="another graph, as a NumPy folder")
    parser.add_argument(
        "--cora", type=Path, help="Cora with a split, for `gnn import`; else that job is left out"
    )
    parser.add_argument("--labor-graph", type=Path, help="a graph file (default: the other jobs')")
    parser.add_argument("--accuracy", type=float, default=0.9, help="for labor")
    parser.add_argument("--steps", type=int, default=15)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        graph, arrays = folder / "graph.h5", args.data or folder / "arrays"
        if set(args.jobs) - {"cora", "labor" if args.labor_graph else ""}:
            if args.data:
                rondo(1, IMPORT, arrays, output=graph)
            else:
                generate_graph(graph)
                export_graph(graph, arrays)
        for job in args.jobs:
            if job == "labor":
                time_to_accuracy(args, args.labor_graph or graph, folder)
            elif job == "inference":
                compare(job, inference(args, folder, arrays), args.repeats)
            elif job != "cora":
                compare(job, sampled(args, job, graph, arrays), args.repeats)
            elif args.cora:
                compare(job, cora(args, folder), args.repeats)


if __name__ == "__main__":
    main()
