import unittest

from export import to_json


class Json(unittest.TestCase):
    def test_rows(self):
        self.assertEqual(to_json([{"a": 1}]), '[{"a": 1}]')
