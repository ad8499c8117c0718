"""What the `surface` commands share: reading both tables, fitting, and reporting."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np

from bilinear_studio.cli.terminal import print_diagnostic, show_progress
from bilinear_studio.core.errors import InputError, add_error_context, format_count
from bilinear_studio.io.surface_tables import (
    parse_query_paths,
    parse_query_points,
    read_points_table,
    read_samples,
    write_paths,
)
from bilinear_studio.surfaces.learn import learn_surface
from bilinear_studio.surfaces.queries.classes import ClassSurfaces, learn_classes
from bilinear_studio.surfaces.queries.paths import Route
from bilinear_studio.surfaces.surface import Surface


class LearningOptions(TypedDict):
    """The keyword arguments of `learn_surface` and `learn_classes`."""

    method: str
    scale: bool
    dimension: int | None
    patches: int | None
    neighbours: int | None


class SurfaceCommandContext:
    """The tables and options of one command. Queries are parsed before the slow fit begins."""

    def __init__(
        self,
        samples_path: Path,
        queries_path: Path,
        output: Path,
        options: LearningOptions,
        *,
        features: str | None,
        class_column: str | None,
    ) -> None:
        with show_progress("Reading") as progress:
            self.samples = read_samples(samples_path, [features] if features else [], class_column, progress)
            self.queries = read_points_table(queries_path, progress)
        self.output = output
        self._options = options

    def parse_points(self, *, allow_missing: bool = False) -> np.ndarray:
        """Return the queries [N, D], NaN for an empty cell. Unless `allow_missing`, one must be complete."""
        points = parse_query_points(self.queries, self.samples, allow_missing_columns=allow_missing)
        if not allow_missing and not np.isfinite(points).all(axis=1).any():
            raise InputError(
                f"{self.queries.path} has no row with every feature. `surface complete` fills empty cells."
            )
        return points

    def fit_surface(self) -> Surface:
        with add_error_context(self.samples.table.path), show_progress("Learning") as progress:
            surface = learn_surface(self.samples.points, **self._options, progress=progress)
        self._print_reader_notes()
        print_diagnostic(f"Surface: {_describe_surface(surface)}")
        return surface

    def fit_class_surfaces(self) -> ClassSurfaces:
        assert self.samples.labels is not None
        with add_error_context(self.samples.table.path), show_progress("Learning") as progress:
            classes = learn_classes(
                self.samples.points, self.samples.labels, **self._options, progress=progress
            )
        self._print_reader_notes()
        for label, surface in zip(classes.labels, classes.surfaces, strict=True):
            print_diagnostic(f"{label}: {_describe_surface(surface)}")
        return classes

    def answer_queries[Query, Answer](
        self, queries: Sequence[Query], answer_query: Callable[[Surface, Query], Answer]
    ) -> list[Answer]:
        """Fit the surface, and return `answer_query` of each of `queries`."""
        surface = self.fit_surface()
        answers = []
        with show_progress("Answering") as progress:
            for index, query in enumerate(queries):
                progress(index / len(queries))
                answers.append(answer_query(surface, query))
        return answers

    def write_routes(
        self,
        find_route: Callable[[Surface, np.ndarray, int], Route],
        path_column: str | None,
        step_count: int,
        first_step: int,
    ) -> None:
        """Write `find_route` of each path in the queries. Its rows are numbered from `first_step`."""
        paths = parse_query_paths(self.queries, self.samples, path_column)
        routes = self.answer_queries(
            list(paths.values()), lambda surface, points: find_route(surface, points, step_count)
        )
        routes_by_name = dict(zip(paths, routes, strict=True))
        write_paths(self.output, self.samples.names, routes_by_name, first_step)
        for name, route in routes_by_name.items():
            if route.problem:
                print_diagnostic(f"Path {name}: {route.problem}")
        self.print_answer_count([len(route.points) > 0 for route in routes])

    @staticmethod
    def print_answer_count(answered_mask: Sequence[bool] | np.ndarray) -> None:
        answered_count = np.count_nonzero(answered_mask)
        summary = f"{answered_count:,} answered"
        if unanswered_count := len(answered_mask) - answered_count:
            summary += f"; {unanswered_count:,} with no answer"
        print(summary)

    def _print_reader_notes(self) -> None:
        for note in self.samples.notes:
            print_diagnostic(note)
        for note in self.queries.notes:
            print_diagnostic(f"{self.queries.path}: {note}")
        if not self._options["scale"] and (advice := self.samples.scaling_advice):
            print_diagnostic(f"{advice} If their units differ, add --scale.")


def _describe_surface(surface: Surface) -> str:
    return f"dimension {surface.dimension}, {format_count(len(surface.centres), 'patch', 'patches')}."
