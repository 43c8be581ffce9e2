import json
import unittest
from unittest.mock import Mock

import policy


class PolicyTest(unittest.TestCase):
    def test_pods_get_the_labels_and_keep_their_own(self) -> None:
        workload = {"kind": "StatefulSet", "spec": {"template": {"metadata": {"labels": {"app": "shop"}}}}}
        input = Mock(settings='{"labels": {"team": "web"}}', objects=[json.dumps(workload)])
        pod = json.loads(policy.render(input)[0])["spec"]["template"]
        self.assertEqual(pod["metadata"]["labels"], {"app": "shop", "team": "web"})
