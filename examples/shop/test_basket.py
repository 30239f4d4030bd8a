import unittest

from basket import total


class TotalTest(unittest.TestCase):
    def test_vat_is_added(self):
        self.assertEqual(total(["4.00", "6.00"]), "11.90")

    def test_half_a_cent_rounds_up(self):
        self.assertEqual(total(["2.50"]), "2.98")
