import unittest

from prices import gross, net


class Prices(unittest.TestCase):
    def test_there_and_back(self):
        self.assertEqual((gross(1000), net(1190)), (1190, 1000))
