#include "daemon/privilege_handlers.h"

#include "daemon/privilege_agents.h"
#include "enforce/hold_requests.h"
#include "privsep/file_handlers.h"
#include "source/process/agent_requests.h"
#include "source/process/containers.h"
#include "source/process/inspect.h"
#include "source/process/loaded_packages.h"
#include "source/process/memory_scan.h"
#include "source/tls/tls_requests.h"

const struct monitor_row privilege_handlers[] = {
	{ &file_open_handler, 0 },
	{ &file_stat_handler, 0 },
	{ &file_list_handler, 0 },
	{ &file_rename_handler, 0 },
	{ &file_unlink_handler, 0 },
	{ &inspect_link_handler, PRIVILEGE_PROCESSES },
	{ &inspect_sockets_handler, PRIVILEGE_PROCESSES },
	{ &inspect_facts_handler, PRIVILEGE_PROCESSES },
	{ &inspect_list_handler, PRIVILEGE_PROCESSES },
	{ &memory_scan_handler, PRIVILEGE_PROCESSES },
	{ &loaded_packages_handler, PRIVILEGE_PROCESSES },
	{ &agent_tables_handler, PRIVILEGE_PROCESSES },
	{ &container_names_handler, PRIVILEGE_PROCESSES },
	{ &agent_mark_handler, PRIVILEGE_PROCESSES },
	{ &agent_file_handler, PRIVILEGE_PROCESSES },
	{ &tls_probe_handler, PRIVILEGE_PROCESSES | PRIVILEGE_TLS },
	{ &tls_push_handler, PRIVILEGE_PROCESSES | PRIVILEGE_TLS },
	{ &hold_socket_handler, PRIVILEGE_PROCESSES | PRIVILEGE_HOLD },
	{ NULL, 0 },
};
