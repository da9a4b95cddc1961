def test_only_admins_reach_the_console(office):
    clients = [office.admin, office.staff, office.provider, office.stranger]
    answers = [client.get("/console/api/actions").status_code for client in clients]
    assert answers == [200, 403, 403, 401]
