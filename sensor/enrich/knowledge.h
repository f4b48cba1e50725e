/* The tables of rules/knowledge and of the user's own files. See docs/reference/knowledge.md. */
#ifndef STRAYFLOW_ENRICH_KNOWLEDGE_H
#define STRAYFLOW_ENRICH_KNOWLEDGE_H

#include "base/define.h"
#include "enrich/place.h"
#include "packages/advisories.h"

/* Patterns with * in them. A column that a row leaves out is empty. */
struct globs {
	struct bytes *items;
	size_t count;
};

struct framework {
	struct bytes name;
	struct globs imports, memory; /* Python's modules or Node's files, with no wildcards */
	struct globs modules, launchers;
	struct globs scripts, programs; /* what Node runs, and executables */
};

/* A package that a framework comes in. */
struct known_package {
	struct bytes framework, ecosystem;
	struct package package;
	struct globs imports; /* the Python package that it installs */
};

struct declared_agent {
	struct bytes name;
	struct globs cgroups, containers, users, command_lines;
};

struct network {
	struct bytes class;
	struct place_patterns places;
};

struct metadata_endpoint {
	struct bytes provider;
	struct place_patterns places;
};

struct metadata_layout {
	struct bytes provider;
	struct globs paths, credentials;
};

struct metadata_client {
	struct bytes kind;
	struct globs user_agents, headers, paths, command_lines;
};

struct service_kind {
	struct bytes kind, define;
	struct globs requests, also, prompts;
	bool declared; /* the user has declared one, so none is inferred */
};

struct service_answer {
	struct bytes kind;
	struct globs requests, statuses, content_types, bodies;
	struct globs only_after; /* if given, it counts only from a server that has passed before */
};

struct model_provider {
	struct bytes name;
	struct place_patterns places;
	struct globs prompts;
};

struct system_socket {
	struct bytes kind;
	struct place_patterns places;
};

struct resolver {
	struct place_patterns places;
};

/* Also a destination, which has no kind. */
struct service {
	struct bytes kind;
	struct place_patterns places;
	struct globs frameworks, command_lines, requests;
};

struct secret_file {
	struct globs paths, exceptions;
};

struct secret_variable {
	struct globs names, exceptions;
};

/* A kind of credential and its home. Rows of one name add up. */
struct credential {
	struct bytes name;
	struct place_patterns places;
	struct globs rented, values, names, logins, services;
};

struct code_row {
	struct bytes role;
	struct globs files, functions, names;
};

struct boilerplate {
	struct bytes text;
};

#define ROWS(type)                                                                                 \
	struct {                                                                                   \
		struct type *rows;                                                                 \
		size_t count;                                                                      \
	}

#define EACH_ROW(row, table)                                                                       \
	for (__typeof__(*(table).rows) *(row) = (table).rows;                                      \
	     (row) < (table).rows + (table).count; (row)++)

/* Immutable. It borrows the text of the trees and the defines. */
struct knowledge {
	ROWS(framework) frameworks;
	ROWS(known_package) packages;
	ROWS(declared_agent) agents;
	ROWS(network) networks;
	ROWS(metadata_endpoint) metadata_endpoints;
	ROWS(metadata_layout) metadata_layouts;
	ROWS(metadata_client) metadata_clients;
	ROWS(service_kind) service_kinds;
	ROWS(service_answer) service_answers;
	ROWS(service) services;
	ROWS(service) destinations;
	ROWS(model_provider) model_providers;
	ROWS(system_socket) system_sockets;
	ROWS(resolver) resolvers;
	ROWS(secret_file) secret_files;
	ROWS(secret_variable) secret_variables;
	ROWS(credential) credentials;
	ROWS(code_row) code;
	ROWS(boilerplate) boilerplate;
	struct advisory *advisories;
	struct arena arena;
};

/* What knowledge_open() returns if the fault is in a --define, not in a file. */
#define KNOWLEDGE_BAD_DEFINE (-EDOM)

int knowledge_open(struct knowledge **out, const struct ytree *const *files, size_t file_count,
                   const struct define *defines, struct error *error);
void knowledge_close(struct knowledge *k);

/* Whether --define may name it. */
bool knowledge_has_table(const struct knowledge *k, const char *name);

/* NULL if there is none of this name. */
struct service_kind *knowledge_service_kind(const struct knowledge *k, struct bytes name);

bool globs_match(const struct globs *globs, struct bytes text);
/* For a condition that a row may leave out. */
static inline bool globs_allow(const struct globs *globs, struct bytes text)
{
	return !globs->count || globs_match(globs, text);
}

#endif
