"""A relay on a thread of its own, and a client for it."""

import http.client
import json
import queue
import threading

from draftscope.app.progress import Monitor
from draftscope.app.servers.messages import Listening
from draftscope.app.servers.watch import watch

CHAT = "/v1/chat/completions"
ASKED = {"model": "m", "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]}
STREAMED = ASKED | {"stream": True}


class Watching:
    def __init__(self, url, folder, **allowed):
        self.monitor, self.folder, self._messages = Monitor(), folder, queue.SimpleQueue()
        messages = watch(url, 0, folder, self.monitor, **allowed)
        self._thread = threading.Thread(target=lambda: [self._messages.put(each) for each in messages])
        self._thread.start()
        self.url = self.next(Listening).url

    def next(self, kind):
        while not isinstance(message := self._messages.get(timeout=20), kind):
            pass
        return message

    def stop(self):
        self.monitor.cancelled.set()
        self._thread.join()


def send(url, body=STREAMED, path=CHAT, headers=None, method="POST"):
    connection = http.client.HTTPConnection(url.split("/")[2], timeout=20)
    connection.request(method, path, json.dumps(body), headers or {})
    response = connection.getresponse()
    response.connection = connection
    return response
