from outlade.web.console.visits import console_router

router = console_router()
