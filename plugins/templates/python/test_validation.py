import json
import unittest
from unittest.mock import Mock

import policy


class PolicyTest(unittest.TestCase):
    def test_a_large_fleet_is_refused(self) -> None:
        input = Mock(settings='{"maxReplicas": 5}', kind="CelldFleet", object=json.dumps({"spec": {"replicas": 9}}))
        self.assertEqual(policy.validate(input)[0].field, "spec.replicas")
