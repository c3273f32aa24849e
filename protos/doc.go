// Package protos holds the Mesos v1 messages that Tender uses. The code is
// generated from the .proto files by `make generate`.
//
// A Mesos message's Marshal and Unmarshal methods speak Mesos's protobuf, and
// encoding/json speaks Mesos's JSON.
package protos
