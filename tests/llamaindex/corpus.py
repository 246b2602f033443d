"""A small help centre, and engines over it that call a loopback server."""

import re
import ssl
import zlib

import openai
from llama_index.core import Document, VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.llms import ChatMessage
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.retrievers import VectorIndexRetriever
from llama_index.llms.openai import OpenAI, OpenAIResponses

_TLS = ssl.create_default_context()

QUESTION = "How do I reset my password?"
REWORDING = "how can I reset my password"
OTHER = "How long does a refund take?"
TEXTS = {
    "password": "To reset a password, open the settings page.",
    "login": "A password has twelve characters or more.",
    "refund": "A refund does take five days, however long the trip.",
    "shipping": "Parcels leave the warehouse each morning.",
}


class Words(BaseEmbedding):
    """Counts words, so that a test decides the ranking."""

    def _get_text_embedding(self, text):
        vector = [0.01] + [0.0] * 255
        for word in re.findall(r"\w+", text.lower()):
            vector[1 + zlib.crc32(word.encode()) % 255] += 1
        return vector

    def _get_query_embedding(self, query):
        return self._get_text_embedding(query)

    async def _aget_query_embedding(self, query):
        return self._get_text_embedding(query)


def document(name, text=None, **metadata):
    metadata = {"file_name": f"{name}.md", **metadata}
    hidden = list(metadata)
    return Document(
        id_=name,
        text=text or TEXTS[name],
        metadata=metadata,
        excluded_embed_metadata_keys=hidden,
        excluded_llm_metadata_keys=hidden,
    )


def make_index(documents=None, **options):
    documents = [document(name) for name in TEXTS] if documents is None else documents
    return VectorStoreIndex.from_documents(documents, embed_model=Words(), **options)


class Client(OpenAI):
    @property
    def _tokenizer(self):
        # The real one is downloaded.
        return None


def make_llm(url, **options):
    defaults = {"model": "gpt-4o-mini", "api_key": "test", "max_retries": 0}
    # Loading certificates for each client would be most of a test's time.
    defaults["http_client"] = openai.DefaultHttpxClient(verify=_TLS)
    defaults["async_http_client"] = openai.DefaultAsyncHttpxClient(verify=_TLS)
    return Client(api_base=url + "/v1", **defaults | options)


def make_responses_llm(url, **options):
    return OpenAIResponses("gpt-4o-mini", api_base=url + "/v1", api_key="test", **options)


def make_engine(index, llm, top_k=2, filters=None, **options):
    retriever = VectorIndexRetriever(index, similarity_top_k=top_k, filters=filters)
    return RetrieverQueryEngine.from_args(retriever, llm=llm, **options)


async def call(llm, method, prompt, **arguments):
    """Call one of an LLM's eight methods, read any stream, and return the text and last reply."""
    if "chat" in method and isinstance(prompt, str):
        prompt = [ChatMessage(prompt)]
    reply = getattr(llm, method)(prompt, **arguments)
    reply = await reply if method.startswith("a") else reply
    if "stream" not in method:
        return (reply.message.content if "chat" in method else reply.text), reply
    chunks = [chunk async for chunk in reply] if method.startswith("a") else list(reply)
    return "".join(chunk.delta or "" for chunk in chunks), chunks[-1]


def decision(response):
    holder = vars(response).get("additional_kwargs") or vars(response).get("metadata") or {}
    return holder.get("semcache")


def mark(response):
    """The decision, if it was a hit."""
    found = decision(response)
    return found if found and found["outcome"] == "hit" else None


def texts(response):
    return [node.get_content() for node in response.source_nodes]
