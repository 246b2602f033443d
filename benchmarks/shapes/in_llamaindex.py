"""Apps as LlamaIndex's tutorials build them."""

from functools import partial
from itertools import cycle

from llama_index.core import ChatPromptTemplate, Document, VectorStoreIndex
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.llms import ChatMessage
from llama_index.core.response_synthesizers import CompactAndRefine
from llama_index.core.tools import QueryEngineTool, RetrieverTool
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters
from llama_index.core.workflow import Event, StartEvent, StopEvent, Workflow, step
from llama_index.llms.openai import OpenAI

from benchmarks.shapes import helpdesk
from benchmarks.shapes.helpdesk import EARLIER, FOLLOW_UP, INSTRUCTIONS, TOP_K, USERS, greeting
from semcache_integrations.llamaindex import attach

SHAPES = {}
shape = partial(helpdesk.shape, SHAPES)

SEARCH = {"name": "search_help", "description": "Search the help centre."}


class _Embedding(BaseEmbedding):
    def _get_text_embedding(self, text):
        return helpdesk.embed(text)

    def _get_query_embedding(self, query):
        return helpdesk.embed(query)

    async def _aget_query_embedding(self, query):
        return helpdesk.embed(query)


class _OpenAI(OpenAI):
    @property
    def _tokenizer(self):
        # The real one is downloaded.
        return None


class App:
    """One tenant's LLM and articles. An app attaches the one or the engine that it builds."""

    def __init__(self, desk, tenant, cache):
        self.desk, self.tenant, self.cache = desk, tenant, cache
        self.llm = _OpenAI(model="gpt-4o-mini", api_base=desk.url, api_key="test")
        self.index = VectorStoreIndex([], embed_model=_Embedding())
        self.load()

    def load(self):
        articles = self.desk.articles(self.tenant).items()
        hidden = {f"excluded_{reader}_metadata_keys": ["role"] for reader in ("embed", "llm")}
        self.index.refresh_ref_docs(
            [Document(id_=k, text=text, metadata={"role": "all"}, **hidden) for k, text in articles]
        )

    def attached(self, target):
        return attach(target, self.cache)

    def engine(self, **options):
        return self.index.as_query_engine(llm=self.llm, similarity_top_k=TOP_K, **options)

    def retriever(self):
        return self.index.as_retriever(similarity_top_k=TOP_K)

    def talk(self, *texts):
        chat = SimpleChatEngine.from_defaults(
            llm=self.attached(self.llm), system_prompt=INSTRUCTIONS
        )
        return [chat.chat(text) for text in texts][-1].response


def _history(asked):
    return [] if asked.is_first else [ChatMessage(role=r, content=text) for r, text in EARLIER]


def _run(workflow, argument="user_msg"):
    async def ask(asked):
        return str(await workflow.run(**{argument: asked.text}))

    return ask


@shape("llm.complete")
def plain(app):
    llm = app.attached(app.llm)
    return lambda asked: llm.complete(asked.text).text


@shape("chat, after a greeting")
def greeted(app):
    return lambda asked: app.talk(*greeting(asked), asked.text)


@shape("chat, with a follow-up")
def followed_up(app):
    return lambda asked: app.talk(asked.text, FOLLOW_UP)


@shape("chat engine, in a later turn", ignore=["history"])
def later(app):
    options = {"chat_mode": "condense_plus_context", "llm": app.llm, "similarity_top_k": TOP_K}
    chat = app.attached(app.index.as_chat_engine(**options))
    return lambda asked: chat.chat(asked.text, chat_history=_history(asked)).response


@shape("prompt with the user's name", ignore=["user_name"])
def named(app):
    messages = [("system", INSTRUCTIONS + " You talk to {user_name}."), ("user", "{question}")]
    prompt, users = ChatPromptTemplate.from_messages(messages), cycle(USERS)
    llm = app.attached(app.llm)
    return lambda asked: llm.predict(prompt, question=asked.text, user_name=next(users))


@shape("query engine")
def query_engine(app):
    engine = app.attached(app.engine())
    return lambda asked: str(engine.query(asked.text))


@shape("query engine, a filter for each role")
def filtered(app):
    def for_role(role):
        visible = MetadataFilter(key="role", operator="in", value=["all", role])
        return app.attached(app.engine(filters=MetadataFilters(filters=[visible])))

    engines = cycle([for_role(role) for role in ("sales", "support", "finance", "legal", "staff")])
    return lambda asked: str(next(engines).query(asked.text))


@shape("seeded query engine")
def seeded(app):
    ask, retriever = query_engine(app), app.retriever()

    def ask_or_seed(asked):
        if not asked.is_first:
            return ask(asked)
        read = " ".join(node.text for node in retriever.retrieve(asked.text))
        with app.cache.seed(app.desk.answer(read)):
            return ask(asked)

    return ask_or_seed


class _Retrieved(Event):
    query: str
    nodes: list


@shape("RAG Workflow")
def workflow(app):
    retriever = app.attached(app.retriever())
    synthesizer = CompactAndRefine(llm=app.attached(app.llm))

    class Rag(Workflow):
        @step
        async def retrieve(self, event: StartEvent) -> _Retrieved:
            return _Retrieved(query=event.query, nodes=await retriever.aretrieve(event.query))

        @step
        async def synthesize(self, event: _Retrieved) -> StopEvent:
            return StopEvent(result=await synthesizer.asynthesize(event.query, event.nodes))

    return _run(Rag(), "query")


@shape("FunctionAgent", has_action=True)
def function_agent(app):
    search = QueryEngineTool.from_defaults(app.attached(app.engine()), **SEARCH)
    tools = [search, app.desk.open_ticket]
    return _run(app.attached(FunctionAgent(tools=tools, llm=app.llm, system_prompt=INSTRUCTIONS)))


@shape("AgentWorkflow", has_action=True, read_only_tools=["search_help"])
def agent_workflow(app):
    retriever = app.retriever()

    async def search_help(query: str) -> str:
        """Search the help centre."""
        return "\n\n".join(node.text for node in await retriever.aretrieve(query))

    tools, llm = [search_help, app.desk.open_ticket], app.attached(app.llm)
    return _run(AgentWorkflow.from_tools_or_functions(tools, llm=llm, system_prompt=INSTRUCTIONS))


@shape("ReActAgent", has_action=True)
def react_agent(app):
    tools = [RetrieverTool.from_defaults(app.retriever(), **SEARCH), app.desk.open_ticket]
    return _run(ReActAgent(tools=tools, llm=app.attached(app.llm)))
