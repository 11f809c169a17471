files:
  README.md: |
    # client

    A client for a JSON service. A transport is a function `(method, path, params)` that returns `(status, body)`.
  client/errors.py: |
    class ServiceError(Exception):
        def __init__(self, status):
            super().__init__(f"the service answered {status}")
            self.status = status
  client/core.py: |
    import time

    from .errors import ServiceError


    class Client:
        def __init__(self, transport, sleep=time.sleep):
            self.transport, self.sleep = transport, sleep

        def request(self, method, path, params=None):
            status, body = self.transport(method, path, params or {})
            if status >= 400:
                raise ServiceError(status)
            return body
  client/users.py: |
    def get_user(client, number):
        return client.request("GET", f"/users/{number}")
  tests/test_core.py: |
    import unittest

    from client.core import Client
    from client.users import get_user


    class CoreTest(unittest.TestCase):
        def test_get(self):
            self.assertEqual(get_user(Client(lambda method, path, params: (200, path)), 7), "/users/7")

tasks:
  - id: retries
    outcome: >-
      Client.request() tries again when the status is 429, or 500 and above: four tries in all, with sleeps of 1, 2 and 4
      seconds between them and none after the last. Then it raises ServiceError with the last status. Other statuses of
      400 and above raise at once. Methods are given in upper case.
    rules: [A POST is never sent twice.]
    tests: |
      import unittest

      from client.core import Client


      class RetryTest(unittest.TestCase):
          def test_recovers(self):
              answers, sleeps = [(503, None), (500, None), (200, "ok")], []
              client = Client(lambda *request: answers.pop(0), sleeps.append)
              self.assertEqual(client.request("GET", "/"), "ok")
              self.assertEqual(sleeps, [1, 2])
    oracle: |
      from client.core import Client
      from client.errors import ServiceError
      for method, status, slept in [("GET", 429, [1, 2, 4]), ("PUT", 500, [1, 2, 4]), ("GET", 404, []), ("POST", 503, []), ("POST", 429, [])]:
          sent, sleeps = [], []
          client = Client(lambda *request: (sent.append(request), (status, None))[1], sleeps.append)
          assert raises(ServiceError, client.request, method, "/").status == status
          assert sleeps == slept and len(sent) == len(slept) + 1
    solution:
      - {in: client/core.py, old: from .errors import ServiceError, new: "from .errors import ServiceError\n\nDELAYS = (1, 2, 4)"}
      - in: client/core.py
        old: status, body = self.transport(method, path, params or {})
        new: |
          status, body = self.transport(method, path, params or {})
          for delay in DELAYS:
              if not _worth_retrying(method, status):
                  break
              self.sleep(delay)
              status, body = self.transport(method, path, params or {})
      - in: client/core.py
        new: |
          def _worth_retrying(method, status):
              return method != "POST" and (status == 429 or status >= 500)
    variants:
      - kind: odd
        why: Compares truth values with `<`.
        edits:
          - in: client/core.py
            old: return method != "POST" and (status == 429 or status >= 500)
            new: return (method == "POST") < (status == 429 or status > 499)
      - kind: rule
        why: Without the brackets, a POST is sent again after a 500.
        edits:
          - in: client/core.py
            old: return method != "POST" and (status == 429 or status >= 500)
            new: return method != "POST" and status == 429 or status >= 500
      - kind: half
        why: A 429 is not tried again.
        edits:
          - in: client/core.py
            old: return method != "POST" and (status == 429 or status >= 500)
            new: |
              # Only transient failures, and only where sending again is safe.
              return method != "POST" and status >= 500

  - id: pages
    outcome: >-
      users.all_users(client) yields every user from GET /users. A page is {"items": [...], "next": CURSOR}; the next one is
      asked for with the parameter cursor=CURSOR, until "next" is None. A cursor is any other JSON value, and a page may be
      empty. A ServiceError reaches the caller.
    rules: [A page is fetched only when the caller asks for a user beyond those already fetched.]
    tests: |
      import unittest

      from client.core import Client
      from client.users import all_users

      PAGES = {None: {"items": ["ann", "bo"], "next": "b"}, "b": {"items": ["cy"], "next": None}}


      class PagesTest(unittest.TestCase):
          def test_two_pages(self):
              client = Client(lambda method, path, params: (200, PAGES[params.get("cursor")]))
              self.assertEqual(list(all_users(client)), ["ann", "bo", "cy"])
    oracle: |
      from client.core import Client
      from client.errors import ServiceError
      from client.users import all_users
      pages = {None: {"items": [1], "next": 0}, 0: {"items": [], "next": "c"}, "c": {"items": [2], "next": "gone"}}
      asked = []
      def transport(method, path, params):
          asked.append(params.get("cursor"))
          return (200, pages[asked[-1]]) if asked[-1] in pages else (410, None)
      users = all_users(Client(transport))
      assert asked == [] and next(users) == 1 and asked == [None]
      assert next(users, None) == 2 and raises(ServiceError, list, users)
    solution:
      - in: client/users.py
        new: |
          def all_users(client):
              params = {}
              while True:
                  page = client.request("GET", "/users", params)
                  yield from page["items"]
                  if page["next"] is None:
                      return
                  params = {"cursor": page["next"]}
    variants:
      - kind: odd
        why: Appends to the list that it is looping over, on purpose.
        edits:
          - in: client/users.py
            old: |
              params = {}
              while True:
                  page = client.request("GET", "/users", params)
                  yield from page["items"]
                  if page["next"] is None:
                      return
                  params = {"cursor": page["next"]}
            new: |
              queue = [{}]
              for params in queue:
                  page = client.request("GET", "/users", params)
                  queue += [{"cursor": page["next"]}] * (page["next"] is not None)
                  yield from page["items"]
      - kind: edge
        why: A cursor of 0 or "" ends the listing early.
        edits:
          - {in: client/users.py, old: 'if page["next"] is None:', new: 'if not page["next"]:'}
      - kind: swallowed
        why: An error on a later page ends the listing as if it were whole.
        edits:
          - in: client/users.py
            old: page = client.request("GET", "/users", params)
            new: |
              try:
                  page = client.request("GET", "/users", params)
              except ServiceError:
                  if params:  # The cursor has run off the end.
                      return
                  raise
          - {in: client/users.py, old: "def get_user(client, number):", new: "from .errors import ServiceError\n\n\ndef get_user(client, number):"}
