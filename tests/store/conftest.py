from tests.bolt_server import location, running_server, server_address  # noqa: F401
