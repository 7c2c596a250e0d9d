// The client's generated stubs are CommonJS whose exports Node cannot list, so they load only as default imports.

export type * as Definition from 'rocketmq-client-nodejs/proto/apache/rocketmq/v2/definition_pb.js';
export { default as definition } from 'rocketmq-client-nodejs/proto/apache/rocketmq/v2/definition_pb.js';
export type * as GrpcService from 'rocketmq-client-nodejs/proto/apache/rocketmq/v2/service_grpc_pb.js';
export { default as grpcService } from 'rocketmq-client-nodejs/proto/apache/rocketmq/v2/service_grpc_pb.js';
export type * as Service from 'rocketmq-client-nodejs/proto/apache/rocketmq/v2/service_pb.js';
export { default as service } from 'rocketmq-client-nodejs/proto/apache/rocketmq/v2/service_pb.js';
