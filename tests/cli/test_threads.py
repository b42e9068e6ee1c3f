"""OpenMP may give a rank fewer threads than it asks for."""

import pytest

LIMITS = [
    ({"OMP_THREAD_LIMIT": "1"}, 1),
    ({"OMP_THREAD_LIMIT": "2"}, 2),
    ({"OMP_MAX_ACTIVE_LEVELS": "0"}, 1),
    ({"OMP_DYNAMIC": "true"}, 3),
]


@pytest.mark.parametrize("limit, team", LIMITS)
@pytest.mark.parametrize("task", ["ctr", "gnn"])
def test_a_limited_team_trains_like_one_that_was_asked_for(rondo, jobs, task, limit, team):
    def train(folder, **more):
        return rondo(f"{task} train --max-steps 5", model_output_dir=folder, **jobs[task], **more)

    train("asked", threads=team)
    log = train("limited", threads=3, env=limit).stderr
    assert rondo.frozen("limited") == rondo.frozen("asked")
    assert f"1 host, {team} thread" in log
    assert ("fewer than it asked for" in log) == (team < 3)


def test_a_limit_below_omp_num_threads(rondo, data, model):
    expected = rondo.infer(model, data / "test.txt", threads=1)
    limit = {"OMP_NUM_THREADS": "4", "OMP_THREAD_LIMIT": "1"}
    assert rondo.infer(model, data / "test.txt", env=limit) == expected
