import unittest

from export import to_csv


class Csv(unittest.TestCase):
    def test_header_and_rows(self):
        self.assertEqual(to_csv([{"a": 1, "b": 2}]), "a,b\n1,2\n")
