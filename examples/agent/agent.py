"""A shop's support agent in LangGraph. It streams, remembers each conversation, and knows nothing of scorebox."""

import os
import re
from collections.abc import Iterator
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

POLICIES = {
    "refunds": "A refund reaches your account within five days of the parcel's return.",
    "delivery": "An order is delivered three days after it is sent, and tracking starts when it is sent.",
    "cancelling": "You can cancel an order until it is sent.",
}
ORDERS = {"A17": "sent on Monday", "B22": "being packed"}


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


class PolicySearch(BaseRetriever):
    def _get_relevant_documents(self, query: str, **_: Any) -> list[Document]:
        name = max(POLICIES, key=lambda name: len(words(query) & words(POLICIES[name])))
        return [Document(POLICIES[name], metadata={"doc_uri": name})]


@tool
def order_status(order_id: str) -> str:
    """Says where an order is."""
    return ORDERS.get(order_id, "no such order")


@tool
def cancel_order(order_id: str) -> str:
    """Cancels an order, if it has not been sent."""
    return "cancelled" if ORDERS.get(order_id) == "being packed" else "it cannot be cancelled"


class State(MessagesState):
    policy: str


TOOLS = [order_status, cancel_order]
MODEL = os.environ.get("AGENT_MODEL", "gpt-6-luna")
# Most other servers speak chat completions too. There, this model takes tools only with reasoning off.
model = ChatOpenAI(model=MODEL, use_responses_api=False, reasoning_effort="none", stream_usage=True).bind_tools(TOOLS)


def search(state: State) -> dict[str, Any]:
    return {"policy": PolicySearch().invoke(state["messages"][-1].text)[0].page_content}


def respond(state: State) -> dict[str, Any]:
    instructions = SystemMessage(f"You answer a shop's customers, briefly. Its policy: {state['policy']}")
    return {"messages": [model.invoke([instructions, *state["messages"]])]}


builder = StateGraph(State).add_sequence([search, respond]).add_node("tools", ToolNode(TOOLS))
builder.add_edge(START, "search").add_conditional_edges("respond", tools_condition).add_edge("tools", "respond")
graph = builder.compile(checkpointer=InMemorySaver())


def chat(question: str, thread_id: str) -> Iterator[Any]:
    turn = State(messages=[HumanMessage(question)], policy="")
    yield from graph.stream(turn, {"configurable": {"thread_id": thread_id}}, stream_mode="messages")
