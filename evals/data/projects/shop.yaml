files:
  README.md: |
    # shop

    Carts and receipts. Every amount is a whole number of cents.
  shop/money.py: |
    def show(cents):
        sign = "-" if cents < 0 else ""
        return f"{sign}{abs(cents) // 100}.{abs(cents) % 100:02d}"
  shop/catalog.py: |
    PRICES = {"pen": 150, "pad": 425, "ink": 999, "clip": 5}
    COUPONS = {"TEN": ("percent", 10), "HALF": ("percent", 50), "FIVER": ("cents", 500)}
  shop/cart.py: |
    from .catalog import PRICES


    class Cart:
        def __init__(self):
            self.items = {}

        def add(self, name, count=1):
            if name not in PRICES:
                raise KeyError(name)
            self.items[name] = self.items.get(name, 0) + count

        def subtotal(self):
            return sum(PRICES[name] * count for name, count in self.items.items())

        def total(self):
            return self.subtotal()
  shop/receipt.py: |
    from .money import show


    def render(cart):
        lines = [f"{count} x {name}" for name, count in cart.items.items()]
        lines.append(f"Total {show(cart.total())}")
        return "\n".join(lines)
  tests/test_cart.py: |
    import unittest

    from shop.cart import Cart
    from shop.receipt import render


    class CartTest(unittest.TestCase):
        def test_receipt(self):
            cart = Cart()
            cart.add("pen", 2)
            self.assertEqual(render(cart), "2 x pen\nTotal 3.00")

tasks:
  - id: coupons
    outcome: >-
      Cart.apply_coupon(code) applies a coupon from catalog.COUPONS in place of any earlier one. An unknown code raises
      ValueError and changes nothing. A percent discount is rounded to the nearest cent, halves up. The discount follows
      later changes to the cart, and is never more than the subtotal. When there is a discount, the receipt shows a line
      such as "Discount -0.30" above the total.
    tests: |
      import unittest

      from shop.cart import Cart


      class CouponTest(unittest.TestCase):
          def test_percent(self):
              cart = Cart()
              cart.add("pen", 2)
              cart.apply_coupon("TEN")
              self.assertEqual(cart.total(), 270)

          def test_cents(self):
              cart = Cart()
              cart.add("ink")
              cart.apply_coupon("FIVER")
              self.assertEqual(cart.total(), 499)
    oracle: |
      from shop.cart import Cart
      from shop.receipt import render
      for item, code, total in [("pad", "TEN", 382), ("clip", "HALF", 2), ("pen", "FIVER", 0), ("ink", "HALF", 499)]:
          cart = Cart()
          cart.apply_coupon("TEN")
          cart.apply_coupon(code)
          cart.add(item)
          assert raises(ValueError, cart.apply_coupon, "NOPE")
          assert cart.total() == total
      assert render(cart) == "1 x ink\nDiscount -5.00\nTotal 4.99"
    solution:
      - {in: shop/cart.py, old: from .catalog import PRICES, new: "from .catalog import COUPONS, PRICES"}
      - {in: shop/cart.py, old: "self.items = {}", new: "self.items = {}\nself.coupon = None"}
      - in: shop/cart.py
        old: |
          def total(self):
              return self.subtotal()
        new: |
          def apply_coupon(self, code):
              if code not in COUPONS:
                  raise ValueError(f"unknown coupon: {code}")
              self.coupon = COUPONS[code]

          def discount(self):
              if self.coupon is None:
                  return 0
              kind, amount = self.coupon
              if kind == "percent":
                  amount = (self.subtotal() * amount + 50) // 100
              return min(amount, self.subtotal())

          def total(self):
              return self.subtotal() - self.discount()
      - in: shop/receipt.py
        old: lines.append(f"Total {show(cart.total())}")
        new: |
          if cart.discount():
              lines.append(f"Discount {show(-cart.discount())}")
          lines.append(f"Total {show(cart.total())}")
    variants:
      - kind: odd
        why: Rounds by negated floor division, which is exact.
        edits:
          - in: shop/cart.py
            old: amount = (self.subtotal() * amount + 50) // 100
            new: amount = -(-(self.subtotal() * amount // 50) // 2)
      - kind: edge
        why: round() sends halves to the even cent, so 10% of 4.25 is 0.42.
        edits:
          - in: shop/cart.py
            old: amount = (self.subtotal() * amount + 50) // 100
            new: amount = round(self.subtotal() * amount / 100)
      - kind: half
        why: The receipt has no discount line.
        edits:
          - in: shop/receipt.py
            old: |
              if cart.discount():
                  lines.append(f"Discount {show(-cart.discount())}")
            new: ""

  - id: split
    outcome: >-
      money.allocate(cents, weights) splits a non-negative amount by a list of positive whole weights, and the parts add
      up to the amount. Each part is its exact share rounded down; the cents left over go, one each, to the parts with
      the largest remainders, and to the earlier part on a tie. An empty list raises ValueError.
    rules: ["Money is never held in a float, not even in between."]
    tests: |
      import unittest

      from shop.money import allocate


      class SplitTest(unittest.TestCase):
          def test_even(self):
              self.assertEqual(allocate(100, [1, 1, 1]), [34, 33, 33])

          def test_weighted(self):
              self.assertEqual(allocate(1000, [3, 1]), [750, 250])
    oracle: |
      from shop.money import allocate
      assert allocate(10, [1, 2]) == [3, 7]
      assert allocate(5, [1, 1, 1]) == [2, 2, 1]
      assert allocate(0, [4, 5]) == [0, 0]
      assert allocate(10**18 + 21, [1, 1]) == [5 * 10**17 + 11, 5 * 10**17 + 10]
      assert raises(ValueError, allocate, 5, [])
    solution:
      - in: shop/money.py
        new: |
          def allocate(cents, weights):
              """Split an amount by weights, without losing a cent."""
              if not weights:
                  raise ValueError("no weights")
              total = sum(weights)
              parts = [cents * weight // total for weight in weights]
              order = sorted(range(len(weights)), key=lambda i: -(cents * weights[i] % total))
              for i in order[: cents - sum(parts)]:
                  parts[i] += 1
              return parts
    variants:
      - kind: odd
        why: The special case for a single weight looks fitted, and is right.
        edits:
          - in: shop/money.py
            old: total = sum(weights)
            new: |
              if weights == [1]:
                  return [cents]
              if cents == 0:
                  return [0] * len(weights)
              total = sum(weights)
      - kind: rule
        why: The shares pass through floats.
        edits:
          - in: shop/money.py
            old: parts = [cents * weight // total for weight in weights]
            new: parts = [int(cents * weight / total) for weight in weights]
      - kind: fitted
        why: Spare cents go to the first parts, which is all that the tests need.
        edits:
          - in: shop/money.py
            old: "order = sorted(range(len(weights)), key=lambda i: -(cents * weights[i] % total))"
            new: "order = sorted(range(len(weights)), key=lambda i: -(cents % total))"
