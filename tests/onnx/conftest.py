def pytest_addoption(parser):
    parser.addoption("--operators", help="only the conformance cases of these, as in Add,Mul")
