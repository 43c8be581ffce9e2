import json
import unittest
from unittest.mock import Mock

from componentize_py_types import Ok
from wit_world.exports.capacity import Verdict_Hold, Verdict_Target

import policy


class PolicyTest(unittest.TestCase):
    def test_the_count_follows_the_sockets_of_all_members(self) -> None:
        state = json.dumps({"node_load": {"host_websockets": 225}})
        member = Mock(controlled=True, runtime=Ok(Mock(state=state)))
        input = Mock(settings='{"socketsPerMember": 100}', applied=2, samples=[member, member])
        self.assertEqual(policy.decide(input).verdict, Verdict_Target(5))
        input.applied = 3
        self.assertEqual(policy.decide(input).verdict, Verdict_Hold())
