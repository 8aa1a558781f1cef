"""A gateway to a Connect server that refuses what serverless services refuse.

Those let a client change only a few settings, read none outside Spark's own, and cache nothing.
Connect itself has no RDDs.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from google.protobuf.any_pb2 import Any
from google.rpc import code_pb2, error_details_pb2, status_pb2
from grpc_status import rpc_status
from pyspark.sql import SparkSession
from pyspark.sql.connect import proto

SETTABLE = {"spark.sql.shuffle.partitions", "spark.sql.session.timeZone", "spark.sql.ansi.enabled"}
SERVICE = proto.base_pb2.DESCRIPTOR.services_by_name["SparkConnectService"]
UNLIMITED = [("grpc.max_receive_message_length", -1)]


def _readable(key):
    return key.startswith(("spark.sql.", "spark.python.")) and key != "spark.sql.caseSensitive"


def _objection(method, content):
    if method == "Config":
        operation = proto.ConfigRequest.FromString(content).operation
        read = [*operation.get.keys, *operation.get_option.keys]
        read += [pair.key for pair in operation.get_with_default.pairs]
        written = [*operation.unset.keys, *(pair.key for pair in operation.set.pairs)]
        for key in [*(key for key in read if not _readable(key)), *set(written) - SETTABLE]:
            return f"[CONFIG_NOT_AVAILABLE] Configuration {key} is not available."
    elif method == "AnalyzePlan":
        asked = proto.AnalyzePlanRequest.FromString(content).WhichOneof("analyze")
        if asked in ("persist", "unpersist"):
            return f"[NOT_SUPPORTED_WITH_SERVERLESS] {asked} is not supported."
    elif method == "ExecutePlan":
        command = proto.ExecutePlanRequest.FromString(content).plan.command
        if command.HasField("checkpoint_command"):
            return "[NOT_SUPPORTED_WITH_SERVERLESS] checkpoint is not supported."
    return None


def _refuse(context, message):
    kind, detail = "org.apache.spark.sql.AnalysisException", Any()
    detail.Pack(error_details_pb2.ErrorInfo(reason=kind, metadata={"classes": json.dumps([kind])}))
    status = status_pb2.Status(code=code_pb2.INTERNAL, message=message, details=[detail])
    context.abort_with_status(rpc_status.to_status(status))


def _forwarding(channel, method, refused):
    """On the wire every call is a stream of messages each way, so one handler serves for all."""
    upstream = channel.stream_stream(f"/{SERVICE.full_name}/{method}")

    def handle(requests, context):
        requests = list(requests)
        if message := _objection(method, requests[0]):
            refused.append(message)
            _refuse(context, message)
        try:
            yield from upstream(iter(requests))
        except grpc.RpcError as error:
            context.set_trailing_metadata(error.trailing_metadata())
            context.abort(error.code(), error.details())

    return grpc.stream_stream_rpc_method_handler(handle)


@contextmanager
def serverless(spark):
    """Another session on this one's server, and the list of what it has been refused."""
    refused, gateway = [], grpc.server(ThreadPoolExecutor(16), options=UNLIMITED)
    with grpc.insecure_channel(spark.client._builder.endpoint, UNLIMITED) as channel:
        methods = {each.name: _forwarding(channel, each.name, refused) for each in SERVICE.methods}
        handler = grpc.method_handlers_generic_handler(SERVICE.full_name, methods)
        gateway.add_generic_rpc_handlers([handler])
        port = gateway.add_insecure_port("127.0.0.1:0")
        gateway.start()
        session = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").create()
        try:
            yield session, refused
        finally:
            session.client.release_session()
            session.client.close()
            gateway.stop(0).wait()
