import os

import dspy

from tests.frameworks.driver import look_up

dspy.configure(
    adapter=dspy.ChatAdapter(),
    lm=dspy.LM("openai/gpt-4o", api_base=os.environ["OPENAI_BASE_URL"], cache=False, num_retries=0),
)


def agent():
    return dspy.ReAct(dspy.Signature("question -> answer", "CANARY_SYSTEM"), tools=[look_up], max_iters=1)


def run():
    return agent()(question="CANARY_PROMPT")


async def run_async():
    return await agent().acall(question="CANARY_PROMPT")
