"""Apps as LangChain's and LangGraph's tutorials build them."""

from functools import partial
from itertools import cycle
from uuid import uuid4

from langchain.agents import create_agent
from langchain_core.embeddings import Embeddings
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables import RunnablePassthrough
from langchain_core.tools import create_retriever_tool, tool
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from benchmarks.shapes import helpdesk
from benchmarks.shapes.helpdesk import EARLIER, FOLLOW_UP, INSTRUCTIONS, TOP_K, USERS, greeting
from semcache_integrations.langchain import cached

SHAPES = {}
shape = partial(helpdesk.shape, SHAPES)

RAG_PROMPT = """You are an assistant for question-answering tasks. Use the following pieces of \
retrieved context to answer the question. If you don't know the answer, just say so.
Question: {question}
Context: {context}
Answer:"""


class _Embeddings(Embeddings):
    def embed_documents(self, texts):
        return list(map(helpdesk.embed, texts))

    def embed_query(self, text):
        return helpdesk.embed(text)


class App:
    """One tenant's model and articles. `cache` is None under a peer's."""

    def __init__(self, desk, tenant, cache):
        self.desk, self.tenant, self.cache = desk, tenant, cache
        self.model = ChatOpenAI(model="gpt-4o-mini", base_url=desk.url, api_key="test")
        self.store = InMemoryVectorStore(_Embeddings())
        self.retriever = self.store.as_retriever(search_kwargs={"k": TOP_K})
        self.load()

    def load(self):
        articles = self.desk.articles(self.tenant)
        self.store.add_texts(list(articles.values()), ids=list(articles))

    def new_chat(self):
        return {"configurable": {"thread_id": uuid4().hex, "tenant_id": self.tenant}}

    def talk(self, agent, *texts):
        config = self.new_chat()
        for text in texts:
            state = agent.invoke({"messages": [{"role": "user", "content": text}]}, config)
        return state["messages"][-1].text


def _chain(app, *messages):
    return ChatPromptTemplate([*messages, ("human", "{question}")]) | app.model | StrOutputParser()


def _chatbot(app):
    return create_agent(app.model, system_prompt=INSTRUCTIONS, checkpointer=InMemorySaver())


def _joined(documents):
    return "\n\n".join(document.page_content for document in documents)


@shape("prompt and model")
def plain(app):
    chain = _chain(app, ("system", INSTRUCTIONS))
    return lambda asked: chain.invoke({"question": asked.text}, app.new_chat())


@shape("chat, after a greeting")
def greeted(app):
    bot = _chatbot(app)
    return lambda asked: app.talk(bot, *greeting(asked), asked.text)


@shape("chat, with a follow-up")
def followed_up(app):
    bot = _chatbot(app)
    return lambda asked: app.talk(bot, asked.text, FOLLOW_UP)


@shape("chat, in a later turn", ignore=["history"])
def later(app):
    chain = _chain(app, ("system", INSTRUCTIONS), MessagesPlaceholder("history"))
    return lambda asked: chain.invoke(
        {"question": asked.text, "history": [] if asked.is_first else EARLIER}, app.new_chat()
    )


@shape("prompt with the user's name", ignore=["user_name"])
def named(app):
    chain, users = _chain(app, ("system", INSTRUCTIONS + " You talk to {user_name}.")), cycle(USERS)
    return lambda asked: chain.invoke(
        {"question": asked.text, "user_name": next(users)}, app.new_chat()
    )


@shape("seeded answers")
def seeded(app):
    ask = plain(app)

    def ask_or_seed(asked):
        if not (asked.is_first and app.cache):
            return ask(asked)
        with app.cache.seed(app.desk.answer()):
            return ask(asked)

    return ask_or_seed


@shape("RAG chain")
def rag(app):
    retriever = cached(app.retriever, app.cache) if app.cache else app.retriever
    inputs = {"context": retriever | _joined, "question": RunnablePassthrough()}
    chain = inputs | ChatPromptTemplate.from_template(RAG_PROMPT) | app.model | StrOutputParser()
    return lambda asked: chain.invoke(asked.text, app.new_chat())


@shape("create_agent", has_action=True)
def agent(app):
    search = create_retriever_tool(app.retriever, "search_help", "Search the help centre.")
    tools = [search, tool(app.desk.open_ticket)]
    bot = create_agent(app.model, tools, system_prompt=INSTRUCTIONS, checkpointer=InMemorySaver())
    return lambda asked: app.talk(bot, asked.text)


@shape("LangGraph loop", has_action=True, read_only_tools=["search_help"])
def graph(app):
    @tool
    def search_help(query: str) -> str:
        """Search the help centre."""
        return _joined(app.store.similarity_search(query, k=TOP_K))

    tools = [search_help, tool(app.desk.open_ticket)]
    model = app.model.bind_tools(tools)
    builder = StateGraph(MessagesState)
    builder.add_node("chatbot", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_node("tools", ToolNode(tools))
    builder.add_edge(START, "chatbot")
    builder.add_conditional_edges("chatbot", tools_condition)
    builder.add_edge("tools", "chatbot")
    bot = builder.compile(checkpointer=InMemorySaver())
    return lambda asked: app.talk(bot, asked.text)
