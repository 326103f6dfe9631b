// node agent.mjs RELEASE PROMPT: two calls of that release of the AI SDK, each with a tool, as one run.

import { trace } from "@opentelemetry/api";
import { NodeSDK } from "@opentelemetry/sdk-node";
import { z } from "zod";

const [release, prompt] = process.argv.slice(2);
const sdk = new NodeSDK();
sdk.start();

const ai = await import(`ai${release}`);
const { createAnthropic } = await import(`anthropic${release}`);
if (ai.registerTelemetry) {
  const { OpenTelemetry } = await import("@ai-sdk/otel");
  ai.registerTelemetry(new OpenTelemetry({ usage: true, runtimeContext: true, headers: true }));
}

const schema = z.object({ city: z.string().describe("CANARY_schema") });
const context = { sessionId: "chat-1", note: "CANARY_metadata" };
const execute = async () => "CANARY_result";
const call = (functionId) => ({
  model: createAnthropic({ baseURL: `${process.env.ANTHROPIC_BASE_URL}/v1` })("claude-sonnet-4-5"),
  system: "CANARY_system",
  prompt,
  headers: { "x-note": "CANARY_header" },
  tools: { weather: ai.tool({ description: "CANARY_tool", parameters: schema, inputSchema: schema, execute }) },
  maxSteps: 2,
  stopWhen: ai.stepCountIs?.(2),
  runtimeContext: context,
  experimental_telemetry: {
    isEnabled: true,
    functionId,
    metadata: context,
    includeRuntimeContext: { sessionId: true, note: true },
  },
});

const attributes = { "gen_ai.operation.name": "invoke_workflow", "gen_ai.workflow.name": "trip" };
await trace.getTracer("shop").startActiveSpan("trip", { attributes }, async (span) => {
  await ai.generateText(call("planner"));
  await ai.streamText(call("writer")).consumeStream();
  span.end();
});
await sdk.shutdown();
