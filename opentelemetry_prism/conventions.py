"""Every span, attribute and metric name that the package emits."""

SCOPE_NAME = "opentelemetry_prism"

# Operations: the value of OPERATION, and the first word of the span's name.
INVOKE_AGENT = "invoke_agent"
INVOKE_WORKFLOW = "invoke_workflow"
EXECUTE_TOOL = "execute_tool"
CHAT = "chat"
GENERATE_CONTENT = "generate_content"
EMBEDDINGS = "embeddings"
RETRIEVAL = "retrieval"

# Other spans' names. A node's is followed by its id.
GUARDRAIL_SPAN = "prism.guardrail.evaluate"
DELEGATE_SPAN = "prism.agent.delegate"
NODE_SPAN = "prism.workflow.node"
MESSAGE_REQUEST_SPAN = "prism.message.request"
MESSAGE_REPLY_SPAN = "prism.message.reply"
RAG_REQUEST_SPAN = "rag_request"
RAG_INDEX_SPAN = "rag_index"
EMBED_QUERY_SPAN = "embedding.query"
EMBED_INDEX_SPAN = "embedding.index"
VECTOR_SEARCH_SPAN = "retrieval.vector_search"
LEXICAL_SPAN = "retrieval.lexical"
FUSION_SPAN = "retrieval.fusion"
RERANK_SPAN = "retrieval.rerank"
PROMPT_ASSEMBLY_SPAN = "prompt.assembly"
# The MCP method that calls a tool, and the first word of the server's span for it.
MCP_CALL_TOOL = "tools/call"

# Events. Feedback and evaluation are spans of the same name once their run has ended.
ITERATION_EVENT = "prism.workflow.iteration"
RETRY_EVENT = "prism.workflow.retry"
CHUNK_EVENT = "chunk_retrieved"
DETERMINISTIC_TURN_EVENT = "prism.turn.deterministic"
FEEDBACK_EVENT = "prism.run.feedback"
EVALUATION_EVENT = "gen_ai.evaluation.result"

# Attributes from the semantic conventions.
OPERATION = "gen_ai.operation.name"
PROVIDER = "gen_ai.provider.name"
AGENT_NAME = "gen_ai.agent.name"
WORKFLOW_NAME = "gen_ai.workflow.name"
EVALUATION_NAME = "gen_ai.evaluation.name"
EVALUATION_SCORE = "gen_ai.evaluation.score.value"
CONVERSATION_ID = "gen_ai.conversation.id"
CONVERSATION_COMPACTED = "gen_ai.conversation.compacted"
REQUEST_MODEL = "gen_ai.request.model"
RESPONSE_MODEL = "gen_ai.response.model"
FINISH_REASONS = "gen_ai.response.finish_reasons"
TIME_TO_FIRST_CHUNK = "gen_ai.response.time_to_first_chunk"
INPUT_TOKENS = "gen_ai.usage.input_tokens"
OUTPUT_TOKENS = "gen_ai.usage.output_tokens"
CACHE_READ_TOKENS = "gen_ai.usage.cache_read.input_tokens"
CACHE_WRITE_TOKENS = "gen_ai.usage.cache_write.input_tokens"
REASONING_TOKENS = "gen_ai.usage.reasoning.output_tokens"
# Parts of the input, the output and the cache reads, by modality.
TEXT_INPUT_TOKENS = "gen_ai.usage.text.input_tokens"
TEXT_OUTPUT_TOKENS = "gen_ai.usage.text.output_tokens"
TEXT_CACHE_READ_TOKENS = "gen_ai.usage.text.cache_read.input_tokens"
IMAGE_INPUT_TOKENS = "gen_ai.usage.image.input_tokens"
IMAGE_OUTPUT_TOKENS = "gen_ai.usage.image.output_tokens"
IMAGE_CACHE_READ_TOKENS = "gen_ai.usage.image.cache_read.input_tokens"
AUDIO_INPUT_TOKENS = "gen_ai.usage.audio.input_tokens"
AUDIO_OUTPUT_TOKENS = "gen_ai.usage.audio.output_tokens"
AUDIO_CACHE_READ_TOKENS = "gen_ai.usage.audio.cache_read.input_tokens"
VIDEO_INPUT_TOKENS = "gen_ai.usage.video.input_tokens"
VIDEO_OUTPUT_TOKENS = "gen_ai.usage.video.output_tokens"
VIDEO_CACHE_READ_TOKENS = "gen_ai.usage.video.cache_read.input_tokens"
TOKEN_TYPE = "gen_ai.token.type"
TOOL_NAME = "gen_ai.tool.name"
TOOL_TYPE = "gen_ai.tool.type"
TOOL_CALL_ID = "gen_ai.tool.call.id"
ERROR_TYPE = "error.type"
HTTP_STATUS = "http.response.status_code"
SERVER_ADDRESS = "server.address"
SERVER_PORT = "server.port"
DB_SYSTEM = "db.system.name"
DB_COLLECTION = "db.collection.name"
REQUEST_STREAM = "gen_ai.request.stream"
REQUEST_MAX_TOKENS = "gen_ai.request.max_tokens"
REQUEST_TEMPERATURE = "gen_ai.request.temperature"
REQUEST_TOP_P = "gen_ai.request.top_p"
REQUEST_TOP_K = "gen_ai.request.top_k"
REQUEST_FREQUENCY_PENALTY = "gen_ai.request.frequency_penalty"
REQUEST_PRESENCE_PENALTY = "gen_ai.request.presence_penalty"
REQUEST_SEED = "gen_ai.request.seed"
REQUEST_CHOICE_COUNT = "gen_ai.request.choice.count"
REQUEST_REASONING_LEVEL = "gen_ai.request.reasoning.level"
REQUEST_PREVIOUS_RESPONSE_ID = "gen_ai.request.previous_response.id"
REQUEST_ENCODING_FORMATS = "gen_ai.request.encoding_formats"
OUTPUT_TYPE = "gen_ai.output.type"
RESPONSE_ID = "gen_ai.response.id"
EMBEDDINGS_DIMENSIONS = "gen_ai.embeddings.dimension.count"
OPENAI_API_TYPE = "openai.api.type"
OPENAI_REQUEST_SERVICE_TIER = "openai.request.service_tier"
OPENAI_RESPONSE_SERVICE_TIER = "openai.response.service_tier"
OPENAI_SYSTEM_FINGERPRINT = "openai.response.system_fingerprint"
MCP_METHOD = "mcp.method.name"
MCP_PROTOCOL_VERSION = "mcp.protocol.version"
MCP_SESSION_ID = "mcp.session.id"
NETWORK_TRANSPORT = "network.transport"
NETWORK_PROTOCOL = "network.protocol.name"
CLIENT_ADDRESS = "client.address"
CLIENT_PORT = "client.port"
JSONRPC_REQUEST_ID = "jsonrpc.request.id"
RPC_STATUS = "rpc.status_code"
PROMPT_NAME = "gen_ai.prompt.name"
PROMPT_VERSION = "gen_ai.prompt.version"

# Content, which is on spans only under the standard switch.
INPUT_MESSAGES = "gen_ai.input.messages"
OUTPUT_MESSAGES = "gen_ai.output.messages"
SYSTEM_INSTRUCTIONS = "gen_ai.system_instructions"
TOOL_DEFINITIONS = "gen_ai.tool.definitions"
TOOL_DESCRIPTION = "gen_ai.tool.description"
REQUEST_STOP_SEQUENCES = "gen_ai.request.stop_sequences"
TOOL_ARGUMENTS = "gen_ai.tool.call.arguments"
TOOL_RESULT = "gen_ai.tool.call.result"

# Our own attributes.
RUN_ID = "prism.run.id"
RUN_STATUS = "prism.run.status"
DETERMINISTIC_TURNS = "prism.run.deterministic_turns"
# A runtime's own totals. Under `gen_ai.usage.*`, backends would add them to the model calls'.
RUN_INPUT_TOKENS = "prism.run.usage.input_tokens"
RUN_OUTPUT_TOKENS = "prism.run.usage.output_tokens"
RUN_CACHE_READ_TOKENS = "prism.run.usage.cache_read_tokens"
RUN_CACHE_WRITE_TOKENS = "prism.run.usage.cache_write_tokens"
ATTEMPT = "prism.attempt"
TURN = "prism.turn"
TOOL_STATUS = "prism.tool.status"
AGENT_LABEL = "prism.agent.label"
AGENT_GROUP = "prism.agent.group"
IDENTITY_TENANT = "prism.identity.tenant"
IDENTITY_PRINCIPAL = "prism.identity.principal"
IDENTITY_SCOPE_COUNT = "prism.identity.scope_count"
LIMIT_NAME = "prism.limit.name"
LIMIT_USED = "prism.limit.used"
LIMIT_MAX = "prism.limit.max"
LIMIT_CLOSEST_NAMES = "prism.limit.closest.names"
LIMIT_CLOSEST_RATIOS = "prism.limit.closest.ratios"
WORKFLOW_ID = "prism.workflow.id"
WORKFLOW_STATUS = "prism.workflow.status"
NODE_ID = "prism.node.id"
NODE_KIND = "prism.node.kind"
NODE_STATUS = "prism.node.status"
NODE_ITERATIONS = "prism.node.iterations"
ITERATION_INDEX = "prism.iteration.index"
ITERATION_STATUS = "prism.iteration.status"
ITERATION_DURATION = "prism.iteration.duration"
FEEDBACK_RATING = "prism.feedback.rating"
FEEDBACK_HAS_COMMENT = "prism.feedback.has_comment"
FEEDBACK_TAG_COUNT = "prism.feedback.tag_count"
FEEDBACK_SCORER_COUNT = "prism.feedback.scorer_count"
FEEDBACK_EVALUATION_COUNT = "prism.feedback.evaluation_count"
FEEDBACK_RATING_BUCKET = "prism.feedback.rating_bucket"
FEEDBACK_LINKED = "prism.feedback.linked"
EVALUATION_STATUS = "prism.evaluation.status"
EVALUATION_HAS_REASON = "prism.evaluation.has_reason"
GUARDRAIL_NAME = "prism.guardrail.name"
GUARDRAIL_STAGE = "prism.guardrail.stage"
GUARDRAIL_ACTION = "prism.guardrail.action"
DELEGATE_TARGET = "prism.delegate.target"
MESSAGE_SENDER = "prism.message.sender"
MESSAGE_RECIPIENT = "prism.message.recipient"
# In place of the sender or the recipient.
MESSAGE_REMOTE = "prism.message.remote"
MESSAGE_LENGTH = "prism.message.length"
# What the provider or runtime said that a call or a whole run cost.
COST_AMOUNT = "prism.cost.amount"
COST_CURRENCY = "prism.cost.currency"
# True on an agent's run whose cost has its sub-agents' in it.
COST_INCLUSIVE = "prism.cost.inclusive"
# What else changes a call's price.
CACHE_WRITE_1H_TOKENS = "prism.usage.cache_write_1h_tokens"
CITATION_TOKENS = "prism.usage.citation_tokens"
WEB_SEARCHES = "prism.usage.web_searches"
FILE_SEARCHES = "prism.usage.file_searches"
# One word for each other thing that the reply shows to be billed, such as a code interpreter.
OTHER_CHARGES = "prism.usage.other_charges"
SERVICE_TIER = "prism.service_tier"
SPEED = "prism.speed"
INFERENCE_REGION = "prism.inference_region"
REQUEST_ID = "prism.request.id"
CACHE_HIT_RATE = "prism.cache.hit_rate"
# What is left of a provider's rate limit, and the seconds until it is whole again.
RATE_LIMIT_REQUESTS_REMAINING = "prism.rate_limit.requests.remaining"
RATE_LIMIT_REQUESTS_RESET = "prism.rate_limit.requests.reset"
RATE_LIMIT_TOKENS_REMAINING = "prism.rate_limit.tokens.remaining"
RATE_LIMIT_TOKENS_RESET = "prism.rate_limit.tokens.reset"
# True on a model span whose attempts are spans of their own below it. Readers count those, not this one.
CALL_WRAPPER = "prism.call.wrapper"
# On a later attempt of a call outside any run: the span id of the first.
FIRST_ATTEMPT = "prism.call.first_attempt"
# True on the span of a second model that was billed inside another call's reply. It is no turn or attempt.
CALL_NESTED = "prism.call.nested"
# True on a span whose times only place it: its source gave no duration. Readers show none.
UNTIMED = "prism.untimed"
# True on an imported run that has not ended.
IMPORTED = "prism.imported"
# True on a server's span for a tool call. Readers count the caller's span, not this one.
TOOL_SERVED = "prism.tool.served"

# A model call's five totals, and the further counts that go wherever those do.
USAGE = (INPUT_TOKENS, OUTPUT_TOKENS, CACHE_READ_TOKENS, CACHE_WRITE_TOKENS, REASONING_TOKENS)
USAGE_DETAILS = (
    *(TEXT_INPUT_TOKENS, TEXT_OUTPUT_TOKENS, TEXT_CACHE_READ_TOKENS),
    *(IMAGE_INPUT_TOKENS, IMAGE_OUTPUT_TOKENS, IMAGE_CACHE_READ_TOKENS),
    *(AUDIO_INPUT_TOKENS, AUDIO_OUTPUT_TOKENS, AUDIO_CACHE_READ_TOKENS),
    *(VIDEO_INPUT_TOKENS, VIDEO_OUTPUT_TOKENS, VIDEO_CACHE_READ_TOKENS),
    *(CACHE_WRITE_1H_TOKENS, CITATION_TOKENS, WEB_SEARCHES, FILE_SEARCHES),
)

# Retrieval and indexing.
RAG_TOP_K = "rag.top_k"
RAG_SCOPE_COUNT = "rag.scope_count"
RAG_SCOPE_ID = "rag.scope_id"
RAG_RESULT_COUNT = "rag.result_count"
RAG_EMBEDDER_ID = "rag.embedder_id"
RAG_INDEX_GENERATION = "rag.index_generation"
RAG_FUSED_CANDIDATES = "rag.fused_candidates"
RAG_CHUNK_COUNT = "rag.chunk_count"
RAG_SOURCE_ID = "rag.source_id"
CHUNK_ID = "rag.chunk.id"
CHUNK_SCORE = "rag.chunk.score"
CHUNK_TENANT_ID = "rag.chunk.tenant_id"
CHUNK_CORPUS_ID = "rag.chunk.corpus_id"

# Values of the status attributes.
SUCCEEDED = "succeeded"
FAILED = "failed"
CANCELLED = "cancelled"
SUSPENDED = "suspended"
DENIED = "denied"
EXHAUSTED = "exhausted"
FINISHED = "finished"
ERROR = "error"
BLOCKED = "blocked"
SKIPPED = "skipped"
SCORED = "scored"

# The ERROR_TYPE of a failure of no known type, and the value of a metric label past its cap.
UNKNOWN_ERROR = "_OTHER"
OTHER = "other"

# Attributes whose value is a name that a person chose. Unless names are exported, a hash stands in.
LOCAL_NAME_ATTRIBUTES = (AGENT_LABEL, AGENT_GROUP, MESSAGE_REMOTE)

# The ERROR_TYPE of a span that was closed for a dead process.
LOST = "prism.lost"
# The ERROR_TYPE of a tool that reported a failure without raising.
TOOL_ERROR = "tool_error"
# The ERROR_TYPE of a call of a tool that the agent does not have, where no exception stands for it.
TOOL_NOT_FOUND = "tool_not_found"

# Metrics.
AGENT_DURATION = "gen_ai.invoke_agent.duration"
OPERATION_DURATION = "gen_ai.client.operation.duration"
TOKEN_USAGE = "gen_ai.client.token.usage"
TOOL_DURATION = "gen_ai.execute_tool.duration"
WORKFLOW_DURATION = "prism.workflow.duration"
INVOKE_WORKFLOW_DURATION = "gen_ai.invoke_workflow.duration"
FIRST_CHUNK_DURATION = "gen_ai.client.operation.time_to_first_chunk"
# Never has a value. Its callback is how we learn that a collection begins.
COLLECTION_HOOK = "prism.collection"
FEEDBACK_COUNT = "prism.run.feedback"
EVALUATION_COUNT = "prism.run.evaluation"

# Histogram buckets from the semantic conventions.
CALL_SECONDS_BUCKETS = tuple(0.01 * 2**step for step in range(14))
AGENT_SECONDS_BUCKETS = (*(0.1 * 2**step for step in range(13)), 900, 1800, 3600, 7200, 14400, 43200, 86400)
WORKFLOW_SECONDS_BUCKETS = (1, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200)
TOKEN_BUCKETS = tuple(4**step for step in range(14))

# Metrics about delivery itself, and their labels. The otel.* names are the conventions' own.
SPANS_PROCESSED = "otel.sdk.processor.span.processed"
SPANS_EXPORTED = "otel.sdk.exporter.span.exported"
BACKLOG_SPANS = "otel.sdk.processor.span.queue.size"
BACKLOG_SIZE = "prism.backlog.size"
BACKLOG_AGE = "prism.backlog.age"
VALUES_REPAIRED = "prism.values.repaired"
COMPONENT_TYPE = "otel.component.type"
COMPONENT_NAME = "otel.component.name"
DESTINATION = "prism.destination"
