"""A FastAPI service for tests. It prints its address, and serves until it is killed."""

import socket
from datetime import datetime
from enum import Enum
from typing import Annotated, Any, Literal

import uvicorn
from fastapi import Cookie, Depends, FastAPI, Form, Header, HTTPException, Query, UploadFile
from fastapi.routing import APIRoute
from fastapi.security import APIKeyHeader
from pydantic import BaseModel, Field


def check_key(key: Annotated[str, Depends(APIKeyHeader(name="X-Key"))]) -> None:
    if key != "the-shop-key":
        raise HTTPException(401)


def operation_id(route: APIRoute) -> str:
    return route.name


app = FastAPI(dependencies=[Depends(check_key)], generate_unique_id_function=operation_id)


class State(str, Enum):
    OPEN = "open"
    PAID = "paid"


class Part(BaseModel):
    name: str = Field(pattern=r"^\w+$")
    parts: list["Part"] = []


class Card(BaseModel):
    kind: Literal["card"]
    last_digits: str


class Cash(BaseModel):
    kind: Literal["cash"]


class Order(BaseModel):
    product: Part
    cents: int = Field(gt=0)
    due: datetime | None = None
    payment: Card | Cash = Field(discriminator="kind")


@app.get("/orders")
def list_orders(
    x_tenant: Annotated[str, Header()],
    tag: Annotated[list[str], Query()] = [],
    state: State | None = None,
    region: Annotated[str | None, Cookie()] = None,
) -> dict[str, Any]:
    return {"tenant": x_tenant, "tags": tag, "state": state, "region": region}


@app.get("/orders/{name}")
def get_order(name: str) -> dict[str, Any]:
    return {"name": name, "margin": 40}


@app.get("/orders/{name}/costs")
def get_costs(name: str) -> dict[str, Any]:
    return {"margin": 40}


@app.post("/orders")
def create_order(order: Order) -> Order:
    return order


@app.post("/notes")
def add_note(text: Annotated[str, Form()], to: Annotated[list[str], Form()]) -> dict[str, Any]:
    return {"text": text, "to": to}


@app.post("/photos")
def add_photo(photo: UploadFile) -> None:
    pass


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
