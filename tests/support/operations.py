from cellwise._engine._operation import operations

OPERATIONS = operations()
