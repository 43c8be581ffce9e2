import unittest
from unittest.mock import Mock

from wit_world.exports.healing import Verdict_ForceDelete, Verdict_WaitUntil

import policy


class PolicyTest(unittest.TestCase):
    def test_a_stuck_pod_is_freed_only_after_the_delay(self) -> None:
        member = Mock(ordinal=2, pod=Mock(deletion_due=0, force_deleted=False))
        input = Mock(settings='{"forceDeleteAfterMinutes": 5}', now=60_000, members=[member])
        self.assertIsInstance(policy.decide(input).verdict, Verdict_WaitUntil)
        input.now = 360_000
        self.assertEqual(policy.decide(input).verdict, Verdict_ForceDelete(2))
