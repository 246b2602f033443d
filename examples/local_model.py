"""Serves a small Hugging Face model on a loopback port, as OpenAI's chat API, until stdin closes.

The demo runs it in a process of its own, since PyTorch and FAISS each bring an OpenMP library, and
the two together crash on macOS. It prints its URL once it is ready.
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from uuid import uuid4

from transformers import AutoModelForCausalLM, AutoTokenizer

MAX_NEW_TOKENS = 120


def call_tool(function: dict, question: str) -> dict:
    """A model this small can't choose a tool, so all but a greeting goes to the first one."""
    arguments = dict.fromkeys(function["parameters"]["required"], question)
    call = {"name": function["name"], "arguments": json.dumps(arguments)}
    calls = [{"id": f"call_{uuid4().hex}", "type": "function", "function": call}]
    return {"message": {"role": "assistant", "tool_calls": calls}, "finish_reason": "tool_calls"}


def answer(tokenizer, network, messages: list[dict]) -> dict:
    turns = [each for each in messages if each["role"] != "tool" and not each.get("tool_calls")]
    if messages[-1]["role"] == "tool":
        text = f"{messages[-1]['content']}\n\nFrom that text, answer: {turns[-1]['content']}"
        turns[-1] = {"role": "user", "content": text}
    inputs = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_tensors="pt")
    output = network.generate(**inputs, max_new_tokens=MAX_NEW_TOKENS, do_sample=False)
    tokens = output[0, inputs["input_ids"].shape[1] :]
    text = tokenizer.decode(tokens, skip_special_tokens=True).strip()
    ending = "length" if len(tokens) == MAX_NEW_TOKENS else "stop"
    return {"message": {"role": "assistant", "content": text}, "finish_reason": ending}


def serve(name: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(name)
    network = AutoModelForCausalLM.from_pretrained(name, dtype="float32")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            messages = request["messages"]
            last = messages[-1]
            if request.get("tools") and last["role"] == "user" and len(last["content"].split()) > 2:
                choice = call_tool(request["tools"][0]["function"], last["content"])
            else:
                choice = answer(tokenizer, network, messages)
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"model": name, "choices": [choice]}).encode())

        def log_message(self, *_: object) -> None:
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    try:
        serve(sys.argv[1])
    except (OSError, ValueError) as error:
        sys.exit(str(error))
