"""What each GenAI dialect calls its metadata and its content.

A table is a list of patterns: `*` is any text, `#` an index, and `{a,b}` either of the two.
"""

import re

from opentelemetry_prism.conventions import CONVERSATION_ID, RUN_ID, SCOPE_NAME
from opentelemetry_prism.libraries import FRAMEWORKS, LIBRARIES
from opentelemetry_prism.privacy.patterns import pattern

_SYNTAX = {"*": ".*", "#": r"\d+", "{": "(?:", ",": "|", "}": ")", ".": r"\."}


def _table(patterns: str) -> re.Pattern[str]:
    return pattern("|".join(patterns.translate(str.maketrans(_SYNTAX)).split()), re.DOTALL)


OWN_SCOPES = _table(f"{SCOPE_NAME}{{,.*}}")

SCOPES = _table("""
    com.anthropic.* openinference.* pydantic{-,_}ai* langsmith* langfuse* traceloop*
    {openai,anthropic}{,.*} mcp-python-sdk opentelemetry.{util,instrumentation}.genai*
    {logfire,opentelemetry.instrumentation}.{openai,anthropic,google_genai,google_generativeai,vertexai}*
    {logfire,opentelemetry.instrumentation}.{langchain,llamaindex,litellm,crewai,mcp,bedrock,cohere}*
    opentelemetry.instrumentation.{ollama,mistralai,groq,together,watsonx,haystack,replicate,transformers}*
    gcp.vertex.agent* google{.,_}adk* strands{,.*,-agents*} claude{-,_}code* gemini{-,_}cli* codex{-,_}*
    agent_framework* semantic_kernel* autogen{,_*,-*} crewai* haystack* smolagents* livekit{-,.}agents*
    openlit* litellm* genkit* gen_ai @{arizeai,traceloop,mastra,ai-sdk}/*
""")
VERCEL_SCOPE = "ai"

# A Python logger's name is its records' scope.
_LOGGERS = [name for table in (LIBRARIES, FRAMEWORKS) for row in table.values() for name in row.loggers]
LOGGERS = _table(" ".join(f"{name}{{,.*}}" for name in _LOGGERS))

GENERAL_SCOPES = _table("""
    opentelemetry.instrumentation.{asgi,wsgi,fastapi,starlette,flask,django,falcon,tornado,pyramid,aws_lambda}*
    opentelemetry.instrumentation.{requests,httpx,urllib,aiohttp,grpc,celery,boto,aiobotocore,redis,pymongo}*
    opentelemetry.instrumentation.{dbapi,sqlalchemy,sqlite3,psycopg,asyncpg,mysql,pymysql}*
""")

# A key or an event name in one of these marks its span or log record as GenAI.
NAMESPACES = _table("""
    {gen_ai,llm,mcp,rag,openai,anthropic,openinference,traceloop,pydantic_ai,langfuse,langsmith,langgraph}.*
    {pinecone,qdrant,db.chroma,db.milvus,db.marqo,reranker,prism}.*
    {input,output}.value retrieval.documents* embedding.embeddings*
""")

# These mark a span too. Where no table here has one of their keys, the rule for unknown keys decides.
MARKERS = _table("""
    {gcp.vertex.agent,claude_code,gemini_cli}.*
    ai.{operationId,prompt,prompt.*,model.id,model.provider} ai.{toolCall,response,usage,telemetry}.*
""")

# In lower case. An app may use such keys too, so they mark only the spans of an installed package.
HINTS = _table("""
    {,*.,*_}llm{.,_}* *{system,user}{,.,_}prompt*
    {,*.,*_}tool{,.,_}{call,arg,input,output,result,response,param}*
""")

# Stamped on every span of a session, so they say nothing of the span's own kind.
CONTEXT_KEYS = _table(f"{CONVERSATION_ID} {RUN_ID} prism.identity.*")

# Words that an application uses too. They belong to a dialect on a GenAI span only.
SHARED_NAMESPACES = _table("""
    {input,output,tool,prompt,completion,embedding,retrieval,document,message,decision,logfire,metadata}.*
    db.{query,search}.{result,embeddings}* {,session.,trace.}{annotations,evaluations}*
    user.id tag.tags url.query ai.{request,response,settings,telemetry,toolCall}.*
""")

METADATA = _table("""
    prism.* error.type exception.{type,escaped} event.name server.{address,port}
    rag.{top_k,scope_count,scope_id,result_count,embedder_id,index_generation,fused_candidates}
    rag.{chunk_count,source_id} rag.chunk.{id,score,tenant_id,corpus_id}

    gen_ai.{system,operation.name,provider.name,is_streaming,output.type,token.type,token.modality}
    gen_ai.agent.{id,name,version,call.id} gen_ai.workflow.{name,nodes,edges} gen_ai.data_source.id
    gen_ai.conversation.{id,compacted} gen_ai.embeddings.dimension.count gen_ai.retrieval.top_k
    gen_ai.evaluation.{name,score.label,score.value} gen_ai.prompt.{name,version}
    gen_ai.tool.{name,type,call.id} gen_ai.transfer.{mode,target.name} gen_ai.skill.name
    gen_ai.task.{id,name,parent.id,status,kind} gen_ai.usage.token_type
    gen_ai.request.{model,max_tokens,max_completion_tokens,temperature,top_k,top_p,seed,n,choice.count}
    gen_ai.request.{stream,stream_cursor,encoding_formats,previous_response.id}
    gen_ai.request.{frequency_penalty,presence_penalty,repetition_penalty,reasoning.level,reasoning_effort}
    gen_ai.response.{id,model,status,finish_reasons,finish_reason,stop_reason,reasoning_effort}
    gen_ai.response.time_to_first_chunk
    {gen_ai.,}openai.{request.seed,request.service_tier,response.service_tier,response.system_fingerprint}
    gen_ai.openai.{api_version,api_type,system_fingerprint} openai.{api.type,request.id}
    mcp.{method.name,protocol.version,session.id,request.id}

    openinference.span.kind llm.{system,provider,model_name,finish_reason,prompt_template.version}
    {llm,decision}.{request,response}.model_name decision.{model_name,provider,system}
    {input,output}.mime_type tool.{name,id} prompt.{id,vendor} embedding.model_name
    reranker.{model_name,top_k}
    llm.{input,output}_messages.#.message.{role,tool_call_id,contents.#.message_content.type}
    llm.{input,output}_messages.#.message.{tool_calls,contents}.#.tool_call.{id,function.name}

    traceloop.{span.kind,workflow.name,entity.name,entity.path,entity.version}
    traceloop.prompt.{managed,key,version,version_name,version_hash}
    llm.{frequency_penalty,presence_penalty,top_k,is_streaming,usage.token_type,watsonx.decoding_method}
    llm.request.{type,repetition_penalty,reasoning_effort} llm.response.{finish_reason,stop_reason}
    langgraph.command.{source_node,goto_node,goto_nodes} {db.chroma,db.milvus,qdrant}.*.collection_name

    logfire.{span_type,level_num,exception.fingerprint,sample_rate,pending_parent_id,logger_name}
    logfire.{disable_console_log,version,msg_template}

    pydantic_ai.{provider.request_id,new_message_index,variable_instructions,model_request.attempt}
    pydantic_ai.{response.state,tool.failure_stage,tool.deferral.name}
    pydantic_ai.{tool,output}.retry.{attempt,max_retries} pydantic_ai.batch.{id,request_count,status}

    anthropic.{beta,request.id,organization.id,workspace.id,content.truncated,toolset.name}
    anthropic.{request,response}.service_tier anthropic.thinking.{type,budget_tokens}
    anthropic.message.{stop_reason,stop_details.category,count_tokens.input_tokens,batch.request_count}
    anthropic.session.{id,thread.id,environment.id} anthropic.environment.{id,work.id}

    langfuse.observation.{type,level,completion_start_time,model.name,usage_details,cost_details}
    langfuse.observation.prompt.{name,version} langfuse.internal.{as_root,is_app_root}
    langfuse.{environment,release,version,trace.public}
    langfuse.experiment.{id,name,dataset.id,item.id,item.version,item.root_observation_id}

    langsmith.span.kind langsmith.metadata.{ls_integration,langgraph_{node,step,path,triggers,checkpoint_ns}}

    ai.{operationId,model.provider,telemetry.functionId,toolCall.name,toolCall.id,prompt.format}
    ai.response.{id,model,timestamp,finishReason} ai.{telemetry.metadata,settings.context}.sessionId
    anthropic.{provider,custom_base_url} gen_ai.tool.call_id llm_request.context query_source_safe
""")

# Another library's GenAI span keeps these whatever their values, as any other span does.
STANDARD = _table("""
    {http,server,db,code,url,network,net,user_agent,rpc,jsonrpc}.* client.{address,port} thread.{id,name}
    peer.service session.id agent.name agent_name model_name graph.node.{id,name,parent_id} ai.model.id
    tool_name
""")

# Open families of counts. Only a number passes, so a member that holds text cannot slip through.
NUMBERS = _table("""
    {gen_ai,llm,anthropic}.usage.* gen_ai.aggregated_usage.* {llm,decision}.token_count.* llm.{cost,watsonx}.*
    pydantic_ai.cache.* {pinecone,qdrant,db.chroma,db.milvus,db.marqo}.*
    ai.usage.* ai.response.{msTo*,avg*PerSecond} gen_ai.client.operation.* gen_ai.execute_tool.duration
    ai.settings.{max*,temperature,topP,topK,seed,presencePenalty,frequencyPenalty}
""")

# A single word is a setting. Anything longer is a schema or a sentence.
WORDS = _table("""
    gen_ai.openai.request.response_format gen_ai.request.reasoning_summary
    pydantic_ai.{tool,output}.retry.cause ai.settings.{mode,output}
""")

# These lose their credentials, query and fragment.
URLS = _table("url.full http.url http.target gen_ai.openai.api_base prompt.url")

# Many SDKs put these in every resource, and an agent's command line often has its prompt.
COMMAND_LINE = _table("{process,container}.command_{args,line} process.title")

# Provider errors quote prompts.
ERROR_TEXT = _table("exception.* error.{message,stack,stack_trace}")

CONTENT = _table("""
    gen_ai.{input.messages,output.messages,system_instructions,tool.definitions}{,_ref}
    gen_ai.{prompt,completion,content,memory,serialized}{,.*} gen_ai.{tool,agent,skill}.description
    gen_ai.tool.call.{arguments,result} gen_ai.task.{input,output} gen_ai.retrieval.{documents,query.text}
    gen_ai.request.{stop_sequences,structured_output_schema} gen_ai.evaluation.explanation
    mcp.{resource.uri,request.argument*,response.value} anthropic.tool_result.content

    {input,output}.{value,documents*,images*} llm.{input,output}_messages* llm.{prompts,choices,tools}*
    {llm,embedding}.invocation_parameters llm.{function_call,prompt_template.*,chat.stop_sequences}
    llm.{content.*,request.functions*} tool.{description,parameters,json_schema} embedding.embeddings*
    retrieval.documents* reranker.{query,input_documents*,output_documents*}

    traceloop.entity.{input,output} traceloop.prompt.template* db.{query,search}.{result,embeddings}*
    logfire.{msg,json_schema} pydantic_ai.{all_messages,instructions,decision.*,tool.deferral.metadata}
    langfuse.{observation,trace}.{input,output} langfuse.observation.{status_message,model.parameters}
    langfuse.experiment.{description,item.expected_output}

    ai.{prompt,schema,decision,extraction}{,.*} ai.{value,values,embedding,embeddings,documents,ranking}
    ai.response.{text,object,reasoning,toolCalls,files,providerMetadata} ai.request.text
    ai.toolCall.{args,result} ai.settings.{stopSequences,context.*} ai.telemetry.metadata.*

    request_data response_data events all_messages_events final_result model_request_parameters metadata
    tool_arguments tool_response input inputs output outputs embeddings prompt completion messages
""")

# Claude Code's, which can be a single word. On our spans and the app's, these names are the app's to use.
LIBRARY_CONTENT = _table("""
    user_prompt new_context system_{prompt_preview,reminders} response.{model,thinking}_output tools
    tool_input file_path full_command bash_{command,argv0} content diff hook_definitions error
""")
