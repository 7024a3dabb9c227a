"""A seed gives the same simulated section in every run."""

import inspect

import cv2
import numpy as np

from gonadia.simulate.section import simulate_section


def test_a_section_does_not_depend_on_the_threads_of_opencv():
    simulate, before, sections = inspect.unwrap(simulate_section), cv2.getNumThreads(), []  # not a stored one
    try:
        for threads in (1, 2):
            cv2.setNumThreads(threads)
            sections.append(simulate("mouse", 3, (300, 300)))
    finally:
        cv2.setNumThreads(before)
    alone, helped = sections
    assert np.array_equal(alone.distance_um, helped.distance_um) and np.array_equal(alone.depth, helped.depth)
    assert alone.nuclei.equals(helped.nuclei)
