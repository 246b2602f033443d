"""Each provider's real client, in both frameworks, and a loopback server that speaks to all."""

import base64
import json
import struct
import zlib
from contextlib import suppress
from copy import deepcopy
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote

import boto3
import openai
from langchain_anthropic import ChatAnthropic
from langchain_aws import BedrockLLM, ChatBedrock, ChatBedrockConverse
from langchain_core.runnables import Runnable
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_groq import ChatGroq
from langchain_mistralai import ChatMistralAI
from langchain_ollama import ChatOllama, OllamaLLM
from langchain_openai import ChatOpenAI, OpenAI
from llama_index.core.llms import ChatMessage
from llama_index.llms import anthropic as llama_anthropic
from llama_index.llms import google_genai as llama_google
from llama_index.llms import ollama as llama_ollama
from llama_index.llms import openai as llama_openai

from semcache_integrations.langchain import cached
from semcache_integrations.llamaindex import attach
from tests.llamaindex.corpus import make_engine, make_index
from tests.provider_server import _DIALECTS, INPUT_TOKENS, OUTPUT_TOKENS, ProviderServer

QUESTION = "How do I reset my password?"
CLAUDE, MISTRAL = "anthropic.claude-3-haiku-20240307-v1:0", "mistral.mistral-7b-instruct-v0:2"
AWS = {"region_name": "us-east-1", "aws_access_key_id": "test", "aws_secret_access_key": "test"}

_ENDINGS = {"finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason"}


def _maker(kind, url_name="base_url", **defaults):
    return lambda url, **options: kind(**{url_name: url, **defaults, **options})


def _bedrock(kind, model):
    def make(url, **options):
        # Left to itself, LangChain loads the descriptions of AWS's services anew for each model.
        clients = dict.fromkeys(["client", "bedrock_client"], boto_client(url))
        options = options if "config" in options else clients | options
        return kind(**{"endpoint_url": url, "model": model, **AWS, **options})

    return make


def _llama_gemini(url, **options):
    defaults = {"model": "gemini-2.5-flash", "api_key": "test", "http_options": {"base_url": url}}
    return llama_google.GoogleGenAI(**defaults | options, max_tokens=99, context_window=9999)


_KEYED = {"model": "m", "api_key": "test"}
_GPT = {"model": "gpt-4o-mini", "api_key": "test"}
MODELS = {
    "openai": _maker(ChatOpenAI, **_KEYED),
    "openai text": _maker(OpenAI, **_KEYED),
    "responses": _maker(ChatOpenAI, use_responses_api=True, **_KEYED),
    "anthropic": _maker(ChatAnthropic, **_KEYED),
    "gemini": _maker(ChatGoogleGenerativeAI, model="gemini-2.5-flash", api_key="test"),
    "groq": _maker(ChatGroq, **_KEYED),
    "mistral": _maker(ChatMistralAI, **_KEYED),
    "ollama": _maker(ChatOllama, model="m"),
    "ollama text": _maker(OllamaLLM, model="m"),
    "converse": _bedrock(ChatBedrockConverse, CLAUDE),
    "bedrock claude": _bedrock(ChatBedrock, CLAUDE),
    "bedrock mistral": _bedrock(ChatBedrock, MISTRAL),
    "bedrock text": _bedrock(BedrockLLM, MISTRAL),
    "llama openai": _maker(llama_openai.OpenAI, "api_base", **_GPT),
    "llama responses": _maker(llama_openai.OpenAIResponses, "api_base", **_GPT),
    "llama anthropic": _maker(llama_anthropic.Anthropic, model="claude-sonnet-5", api_key="test"),
    "llama gemini": _llama_gemini,
    "llama ollama": _maker(llama_ollama.Ollama, model="m", context_window=9999),
}


def boto_client(url, **options):
    return boto3.client("bedrock-runtime", endpoint_url=url, **AWS | options)


def openai_client(url, **options):
    return openai.OpenAI(**{"base_url": url, "api_key": "test", **options})


def ask(model, cache, question=QUESTION, *, streamed=False, **arguments):
    """Ask a model of either framework through the cache, and return the text."""
    if isinstance(model, Runnable):
        model = cached(model, cache)
        call = model.stream if streamed else lambda *args, **kw: [model.invoke(*args, **kw)]
        return "".join(str(getattr(piece, "text", piece)) for piece in call(question, **arguments))
    model, messages = attach(model, cache), [ChatMessage(role="user", content=question)]
    if streamed:
        return "".join(chunk.delta or "" for chunk in model.stream_chat(messages, **arguments))
    return model.chat(messages, **arguments).message.content


def query(llm, cache, **options):
    """Ask a LlamaIndex LLM through an attached query engine."""
    return str(attach(make_engine(make_index(), llm, **options), cache).query(QUESTION))


class EditingServer(ProviderServer):
    """Also speaks Gemini and Bedrock, and lets a test change a reply in the provider's own words.

    `ending` replaces each ending. `edit` gets each object in the reply. With `is_cut`, a stream
    stops cleanly just before its ending.
    """

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.ending, self.edit, self.is_cut = None, None, False

    def edited(self, value):
        value = deepcopy(value)
        for record in list(_objects(value)):
            for name in _ENDINGS.intersection(record):
                record[name] = record[name] and (self.ending or record[name])
            if record.get("object") == "response" and record["status"] == "completed":
                record["status"] = self.ending or "completed"
            if self.edit:
                self.edit(record)
        return value


def _objects(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from _objects(inner)


def _ends(event):
    ending = any(record.get(name) for record in _objects(event) for name in _ENDINGS)
    return ending or event.get("type") == "response.completed"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply, route = self.server.reply_to(body), unquote(self.path.partition("?")[0])
        dialect = next(d for end, d in {**_OTHERS, **_DIALECTS}.items() if route.endswith(end))
        whole, events = dialect(body.get("model", route), reply)
        if self.server.is_cut:
            events = events[: next(i for i, event in enumerate(events) if _ends(event))]
        kind = "application/json"
        if not (body.get("stream") or "stream" in route):
            content = json.dumps(self.server.edited(whole)).encode()
        else:
            frame = _aws_event if "/model/" in route else _line if "/api/" in route else _sent_event
            content = b"".join(map(frame, self.server.edited(events)))
            kind = "text/event-stream"
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Set-Cookie", f"__cf_bm={reply.number}; Path=/")
            self.send_header("X-Amzn-Bedrock-Input-Token-Count", str(INPUT_TOKENS))
            self.send_header("X-Amzn-Bedrock-Output-Token-Count", str(OUTPUT_TOKENS))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


def _line(event):
    return f"{json.dumps(event)}\n".encode()


def _sent_event(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def _aws_event(event):
    name, payload = next(iter(event.items()))
    if name not in ("messageStart", "contentBlockDelta", "messageStop", "metadata"):
        name, payload = "chunk", {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
    headers = b"".join(
        struct.pack(f">B{len(key)}sBH", len(key), key, 7, len(value)) + value
        for key, value in ((b":event-type", name.encode()), (b":message-type", b"event"))
    )
    rest = headers + json.dumps(payload).encode()
    prelude = struct.pack(">II", len(rest) + 16, len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + rest
    return message + struct.pack(">I", zlib.crc32(message))


def _gemini(model, reply):
    def body(text, **ending):
        candidate = {"content": {"role": "model", "parts": [{"text": text}]}, **ending}
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
        usage["totalTokenCount"] = INPUT_TOKENS + OUTPUT_TOKENS
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "gemini"}

    *first, last = reply.pieces
    ending = {"finishReason": "STOP"}
    return body(reply.text, **ending), [*map(body, first), body(last, **ending)]


def _converse(model, reply):
    usage = {"inputTokens": INPUT_TOKENS, "outputTokens": OUTPUT_TOKENS}
    usage["totalTokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    cost, ending = {"usage": usage, "metrics": {"latencyMs": 1}}, {"stopReason": "end_turn"}
    message = {"role": "assistant", "content": [{"text": reply.text}]}
    deltas = [{"contentBlockIndex": 0, "delta": {"text": piece}} for piece in reply.pieces]
    return {"output": {"message": message}, **ending, **cost}, [
        {"messageStart": {"role": "assistant"}},
        *({"contentBlockDelta": delta} for delta in deltas),
        {"messageStop": ending},
        {"metadata": cost},
    ]


def _invoke_model(model, reply):
    def body(text, ending=None):
        return {"outputs": [{"text": text, "stop_reason": ending}]}

    counts = {"inputTokenCount": INPUT_TOKENS, "outputTokenCount": OUTPUT_TOKENS}
    if CLAUDE in model:
        whole, events = _DIALECTS["/messages"](CLAUDE, reply)
    else:
        whole, events = body(reply.text, "stop"), [*map(body, reply.pieces), body("", "stop")]
    events[-1]["amazon-bedrock-invocationMetrics"] = counts
    return whole, events


_OTHERS = {
    "enerateContent": _gemini,
    "/converse": _converse,
    "/converse-stream": _converse,
    "/invoke": _invoke_model,
    "/invoke-with-response-stream": _invoke_model,
}
