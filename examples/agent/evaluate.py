"""The same two evaluations from Python, as they would be written for MLflow."""

import scorebox
from agent import chat
from mlflow.genai.scorers import ConversationCompleteness, KnowledgeRetention, Safety
from mlflow.genai.simulators import ConversationSimulator

print(scorebox.evaluate("scripted.jsonl", [KnowledgeRetention(), "time_to_first_token"], chat))

simulator = ConversationSimulator(
    test_cases=[{"goal": "Find out where order A17 is", "persona": "A hurried customer"}], max_turns=4
)
print(scorebox.evaluate(simulator, [ConversationCompleteness(), Safety()], chat))
